#include "common/kube/selector.h"

#include <algorithm>
#include <array>

#include "common/base/strings.h"

namespace minion::kube {
namespace {

using Operator = Requirement::Operator;

Requirement decode_requirement(JsonView json) {
  constexpr std::array<std::string_view, 6> kNames = {"In",           "NotIn", "Exists",
                                                      "DoesNotExist", "Gt",    "Lt"};
  const auto* name = std::find(kNames.begin(), kNames.end(), json["operator"].text());
  return {json["key"].string(), static_cast<Operator>(name - kNames.begin()),
          json["values"].strings()};
}

bool is_selector_word(std::string_view text) {
  return text.find_first_of(" \t=!<>(),") == std::string_view::npos;
}

// `rest` is what follows the key.
std::optional<Requirement> parse_comparison(std::string key, std::string_view rest) {
  constexpr std::array<std::pair<std::string_view, Operator>, 7> kSigns = {{
      {"==", Operator::kIn},
      {"=", Operator::kIn},
      {"!=", Operator::kNotIn},
      {">", Operator::kGreater},
      {"<", Operator::kLess},
      {"in", Operator::kIn},
      {"notin", Operator::kNotIn},
  }};
  for (const auto& [sign, op] : kSigns) {
    if (!rest.starts_with(sign)) continue;
    const std::string_view operand = trim(rest.substr(sign.size()));
    std::vector<std::string> values = {std::string(operand)};
    if (sign.ends_with("in")) {
      if (!operand.starts_with('(') || !operand.ends_with(')')) return std::nullopt;
      values = split(operand.substr(1, operand.size() - 2), ',');
      for (std::string& value : values) value = std::string(trim(value));
    }
    const bool numeric = op == Operator::kGreater || op == Operator::kLess;
    if (values.empty() || (numeric && !parse_integer(operand)) ||
        !std::all_of(values.begin(), values.end(), is_selector_word)) {
      return std::nullopt;
    }
    return Requirement{std::move(key), op, std::move(values)};
  }
  return std::nullopt;
}

std::optional<Requirement> parse_requirement(std::string_view text) {
  const bool negated = text.starts_with('!');
  if (negated) text = trim(text.substr(1));
  const std::string key(text.substr(0, text.find_first_of(" \t=!<>(),")));
  const std::string_view rest = trim(text.substr(key.size()));
  if (key.empty() || (negated && !rest.empty())) return std::nullopt;
  if (!rest.empty()) return parse_comparison(key, rest);
  return Requirement{key, negated ? Operator::kDoesNotExist : Operator::kExists};
}

}  // namespace

bool Requirement::matches(const StringMap& labels) const {
  const auto label = labels.find(key);
  if (label == labels.end()) return op == Operator::kNotIn || op == Operator::kDoesNotExist;
  switch (op) {
    case Operator::kIn:
    case Operator::kNotIn:
      return (std::find(values.begin(), values.end(), label->second) != values.end()) ==
             (op == Operator::kIn);
    case Operator::kGreater:
    case Operator::kLess: {
      const auto number = parse_integer(label->second);
      const auto bound = values.size() == 1 ? parse_integer(values[0]) : std::nullopt;
      return number && bound && (op == Operator::kGreater ? *number > *bound : *number < *bound);
    }
    default: return op == Operator::kExists;
  }
}

bool Selector::matches(const StringMap& labels) const {
  return std::all_of(requirements.begin(), requirements.end(),
                     [&](const Requirement& each) { return each.matches(labels); });
}

bool NodeTerm::matches(const Meta& node) const {
  if (fields.requirements.empty())
    return !labels.requirements.empty() && labels.matches(node.labels);
  return labels.matches(node.labels) && fields.matches({{"metadata.name", node.name}});
}

Selector selector_of(const StringMap& labels) {
  Selector selector;
  for (const auto& [key, value] : labels) {
    selector.requirements.push_back({key, Operator::kIn, {value}});
  }
  return selector;
}

Selector decode_expressions(JsonView expressions) {
  return {expressions.map(decode_requirement)};
}

NodeTerm decode_node_term(JsonView json) {
  return {decode_expressions(json["matchExpressions"]), decode_expressions(json["matchFields"])};
}

std::optional<Selector> decode_label_selector(JsonView json) {
  if (!json) return std::nullopt;
  Selector selector = selector_of(json["matchLabels"].string_map());
  for (const JsonView expression : json["matchExpressions"].items()) {
    selector.requirements.push_back(decode_requirement(expression));
  }
  return selector;
}

Result<Selector> parse_selector(std::string_view text) {
  Selector selector;
  if (trim(text).empty()) return selector;
  bool in_list = false;
  for (std::size_t begin = 0, end = 0; end <= text.size(); ++end) {
    if (end < text.size()) {
      in_list = text[end] == '(' || (in_list && text[end] != ')');
      if (in_list || text[end] != ',') continue;
    }
    const std::string_view piece = trim(text.substr(begin, end - begin));
    const auto requirement = parse_requirement(piece);
    if (!requirement) {
      return fail("\"{}\" is not like NAME, !NAME, NAME=VALUE, NAME!=VALUE or NAME in (A,B)",
                  printable(piece));
    }
    selector.requirements.push_back(*requirement);
    begin = end + 1;
  }
  return selector;
}

}  // namespace minion::kube
