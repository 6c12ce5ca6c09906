// Kubernetes' selectors, on labels or on anything else that is a map of strings.
#pragma once

#include <optional>
#include <string>
#include <vector>

#include "common/base/json.h"

namespace minion::scheduler {

struct Requirement {
  enum class Operator { kIn, kNotIn, kExists, kDoesNotExist, kGreater, kLess, kUnknown };

  std::string key;
  Operator op = Operator::kIn;
  std::vector<std::string> values;

  bool matches(const StringMap& labels) const;
};

// With no requirements it matches everything.
struct Selector {
  std::vector<Requirement> requirements;

  bool matches(const StringMap& labels) const;
};

Selector selector_of(const StringMap& labels);
Selector decode_expressions(JsonView expressions);

// An absent selector selects nothing.
std::optional<Selector> decode_label_selector(JsonView json);

// As kubectl's --selector: "rack=a,os!=old,gpu,!spot,zone in (east,west),cores>8".
Result<Selector> parse_selector(std::string_view text);

}  // namespace minion::scheduler
