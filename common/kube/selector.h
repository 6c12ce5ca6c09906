// Kubernetes' selectors, on labels or on anything else that is a map of strings.
#pragma once

#include <compare>
#include <optional>
#include <string>
#include <vector>

#include "common/kube/meta.h"

namespace minion::kube {

struct Requirement {
  enum class Operator { kIn, kNotIn, kExists, kDoesNotExist, kGreater, kLess, kUnknown };

  std::string key;
  Operator op = Operator::kIn;
  std::vector<std::string> values;

  bool matches(const StringMap& labels) const;
  bool needs_one_value() const { return op == Operator::kIn && values.size() == 1; }
  auto operator<=>(const Requirement&) const = default;
};

// With no requirements it matches everything.
struct Selector {
  std::vector<Requirement> requirements;

  bool matches(const StringMap& labels) const;
  auto operator<=>(const Selector&) const = default;
};

struct NodeTerm {
  Selector labels;
  Selector fields;
  int weight = 0;  // Of a preferred term.

  bool matches(const Meta& node) const;
  auto operator<=>(const NodeTerm&) const = default;
};

Selector selector_of(const StringMap& labels);
Selector decode_expressions(JsonView expressions);
NodeTerm decode_node_term(JsonView json);

// An absent selector selects nothing.
std::optional<Selector> decode_label_selector(JsonView json);

// As kubectl's --selector: "rack=a,os!=old,gpu,!spot,zone in (east,west),cores>8".
Result<Selector> parse_selector(std::string_view text);

}  // namespace minion::kube
