// The operator API answers {"type": "GET_X", "get_x": {"LIST": [ITEM, ...], ...}}, with no paging
// and no filter. In a large cluster that runs to gigabytes, so it is read one item at a time.
#pragma once

#include <functional>
#include <string>
#include <string_view>

#include "common/base/json.h"
#include "common/base/units.h"

namespace minion::mesos {

// Bytes in, items out. It only finds where each item ends, and leaves the rest to the JSON parser.
class AnswerSplitter {
 public:
  using Take = std::function<void(std::string_view list, JsonView item)>;

  // `longest` bounds what it holds: one item, and all that is outside the items.
  AnswerSplitter(Bytes longest, Take take) : longest_(longest), take_(std::move(take)) {}

  // Do not go on after a failure.
  Result<> feed(std::string_view bytes);

  // The answer, with 0 in the place of each item. Fails if it is incomplete.
  Result<Json> finish() const { return Json::parse(outline_ + unread_); }

 private:
  Bytes longest_;
  Take take_;
  std::string outline_;
  std::string unread_;  // Since the latest start or end of an item.
  std::string list_;    // Empty outside a list.
  std::int64_t depth_ = 0;
  bool in_string_ = false;
};

}  // namespace minion::mesos
