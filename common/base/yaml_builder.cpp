#include "common/base/yaml_builder.h"

#include <algorithm>
#include <charconv>
#include <cmath>

#include "common/base/strings.h"

namespace minion::yaml {
namespace {

constexpr std::size_t kMaxYamlValues = 50'000;
constexpr std::size_t kMaxYamlMebibytes = 8;
constexpr std::size_t kMaxYamlDepth = 64;

bool is_among(std::string_view text, std::initializer_list<std::string_view> words) {
  return std::find(words.begin(), words.end(), text) != words.end();
}

// Go's ParseInt with base 0: 0x1F, 0o17, 0b11, and 017 for octal.
std::optional<std::int64_t> resolve_integer(std::string_view digits, bool negative) {
  int base = digits.starts_with('0') ? 8 : 10;
  for (const auto& [prefix, its_base] : {std::pair("0x", 16), {"0o", 8}, {"0b", 2}}) {
    if (to_lower(digits.substr(0, 2)) == prefix) base = its_base;
  }
  if (base != 10 && digits.size() > 1 && digits[1] > '9') digits.remove_prefix(2);
  std::uint64_t value = 0;
  const auto parsed = std::from_chars(digits.data(), digits.data() + digits.size(), value, base);
  if (parsed.ec != std::errc() || parsed.ptr != digits.data() + digits.size() ||
      value > INT64_MAX) {
    return std::nullopt;
  }
  return static_cast<std::int64_t>(value) * (negative ? -1 : 1);
}

std::optional<Json> resolve_number(std::string_view text) {
  if (text.find_first_of("+-.0123456789") != 0) return std::nullopt;
  const bool negative = text.starts_with('-');
  std::string digits(text.substr(negative || text.starts_with('+') ? 1 : 0));
  std::erase(digits, '_');
  if (digits.find_first_of(".0123456789") != 0) return std::nullopt;
  if (const auto integer = resolve_integer(digits, negative)) return Json(*integer);

  double value = 0;
  const auto parsed = std::from_chars(digits.data(), digits.data() + digits.size(), value);
  if (parsed.ec != std::errc() || parsed.ptr != digits.data() + digits.size()) return std::nullopt;
  if (negative) value = -value;
  // Kubernetes turns YAML into JSON first, where 1e3 and 80.0 come out as integers.
  constexpr double kLargestInteger = 9e18;
  const bool whole = std::abs(value) < kLargestInteger && value == std::trunc(value);
  return whole ? Json(static_cast<std::int64_t>(value)) : Json(value);
}

Result<> check_depth(std::size_t depth) {
  if (depth <= kMaxYamlDepth) return {};
  return fail("it is nested more than {} deep, which is the limit", kMaxYamlDepth);
}

}  // namespace

Result<Json> resolve_plain(std::string_view text) {
  if (is_among(text, {"", "~", "null", "Null", "NULL"})) return Json();
  if (is_among(text, {"y", "Y", "yes", "Yes", "YES", "true", "True", "TRUE", "on", "On", "ON"})) {
    return Json(true);
  }
  if (is_among(text,
               {"n", "N", "no", "No", "NO", "false", "False", "FALSE", "off", "Off", "OFF"})) {
    return Json(false);
  }
  if (is_among(text, {".nan", ".NaN", ".NAN"}) ||
      is_among(text.substr(text[0] == '+' || text[0] == '-' ? 1 : 0), {".inf", ".Inf", ".INF"})) {
    return fail("{} is not a finite number; put it in quotes if it is text", text);
  }
  if (auto number = resolve_number(text)) return std::move(*number);
  return Json(text);
}

bool Builder::expects_key() const {
  return !open_.empty() && open_.back().node.value.type() == JsonView::Type::kObject &&
         !open_.back().key;
}

std::string Builder::next_path() const {
  if (open_.empty()) return "";
  const Collection& parent = open_.back();
  if (!parent.key) return fmt::format("{}[{}]", parent.path, parent.node.value.size());
  return open_.size() == 1 ? *parent.key : fmt::format("{}.{}", parent.path, *parent.key);
}

Result<> Builder::spend(Cost cost) {
  spent_.values += cost.values;
  spent_.bytes += cost.bytes;
  if (spent_.values <= kMaxYamlValues && spent_.bytes <= kMaxYamlMebibytes << 20) return {};
  return fail("with its aliases expanded the file is past the limit of {} values and {} MiB",
              kMaxYamlValues, kMaxYamlMebibytes);
}

// A member's key has been noted before its value, so the key's line is the one that stays.
Result<> Builder::note_line(const std::string& path) {
  const bool is_new = document_.lines.emplace(path, line_).second;
  return spend({.bytes = is_new ? path.size() : 0});
}

Result<> Builder::open(Json collection, std::string_view anchor) {
  if (expects_key()) {
    return fail("a list or a map cannot be a key; if this is a template, fill in its {{{{ }}}}");
  }
  std::string path = next_path();
  if (auto noted = note_line(path); !noted) return noted;
  open_.push_back({.node = {.value = std::move(collection), .cost = {.values = 1}, .height = 1},
                   .path = std::move(path),
                   .anchor = std::string(anchor)});
  return check_depth(open_.size()).and_then([&] { return spend({.values = 1}); });
}

Result<> Builder::close() {
  Collection closed = std::move(open_.back());
  open_.pop_back();
  for (const Json& merged : closed.merged) {
    for (const auto& [name, value] : merged.members()) {
      if (closed.keys.emplace(name).second) closed.node.value.set(name, value);
    }
  }
  if (auto kept = remember(closed.anchor, closed.node); !kept) return kept;
  return attach(std::move(closed.node));
}

Result<> Builder::key(std::string_view text, std::string_view anchor) {
  Collection& parent = open_.back();
  if (text.starts_with("\u00A0") || text.find(":\u00A0") != std::string_view::npos) {
    return fail("{}", kNoBreakSpaceAdvice);
  }
  parent.key = text;
  const std::string path = next_path();
  if (!parent.keys.emplace(text).second) {
    return fail("{}: the key is repeated (it is also on line {}){}", printable(path),
                document_.line_of(path),
                open_.size() == 1 && text == "apiVersion" ? "; put --- between documents" : "");
  }
  parent.node.cost.bytes += text.size();
  if (auto kept = remember(anchor, {.value = text, .cost = {1, text.size()}}); !kept) return kept;
  return note_line(path);
}

Result<> Builder::merge_key() {
  open_.back().key = "<<";
  open_.back().merging = true;
  return {};
}

Result<> Builder::scalar(Json value, std::string_view spelling, std::string_view anchor) {
  const bool respelt = value && value.type() != JsonView::Type::kString && value.dump() != spelling;
  Node node{std::move(value), std::string(respelt ? spelling : ""), {1, spelling.size()}};
  if (auto kept = remember(anchor, node); !kept) return kept;
  if (auto spent = spend(node.cost); !spent) return spent;
  return place(std::move(node));
}

Result<> Builder::alias(std::string_view anchor) {
  const auto found = anchors_.find(anchor);
  if (found == anchors_.end()) {
    return fail("*{0} has no complete &{0} before it; put it in quotes if it is text",
                printable(anchor));
  }
  const Node& node = found->second;
  if (auto spent = spend(node.cost); !spent) return spent;
  if (auto fits = check_depth(open_.size() + node.height); !fits) return fits;
  if (!expects_key()) return place(node);
  if (node.height > 0) return fail("a list or a map cannot be a key");
  return key(node.value.string(node.value.dump()));
}

Result<> Builder::remember(std::string_view anchor, const Node& node) {
  if (anchor.empty()) return {};
  if (auto spent = spend(node.cost); !spent) return spent;
  anchors_.insert_or_assign(std::string(anchor), node);
  return {};
}

// Adds a node that arrives whole.
Result<> Builder::place(Node node) {
  const std::string path = next_path();
  if (!node.spelling.empty()) {
    document_.spellings.emplace(path, node.spelling);
    spent_.bytes += path.size();
  }
  if (auto noted = note_line(path); !noted) return noted;
  return attach(std::move(node));
}

Result<> Builder::attach(Node node) {
  if (open_.empty()) {
    document_.value = std::move(node.value);
    if (document_.value) documents_.push_back(std::move(document_));
    document_ = {};
    anchors_.clear();
    return {};
  }
  Collection& parent = open_.back();
  parent.node.cost.values += node.cost.values;
  parent.node.cost.bytes += node.cost.bytes;
  parent.node.height = std::max(parent.node.height, node.height + 1);
  const auto key = std::exchange(parent.key, std::nullopt);
  if (std::exchange(parent.merging, false)) {
    const bool is_list = node.value.type() == JsonView::Type::kArray;
    for (const JsonView map : is_list ? node.value.items() : std::vector<JsonView>{node.value}) {
      if (map.type() != JsonView::Type::kObject) return fail("<< takes a map, or a list of maps");
      parent.merged.emplace_back(map);
    }
  } else if (key) {
    parent.node.value.set(*key, std::move(node.value));
  } else {
    parent.node.value.push(std::move(node.value));
  }
  return {};
}

}  // namespace minion::yaml
