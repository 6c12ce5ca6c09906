#pragma once

#include "common/base/id.h"
#include "common/base/json.h"

namespace minion::mesos {

using AgentId = Id<struct AgentIdTag>;
using ExecutorId = Id<struct ExecutorIdTag>;
using FrameworkId = Id<struct FrameworkIdTag>;
using OfferId = Id<struct OfferIdTag>;
using TaskId = Id<struct TaskIdTag>;

// On the wire an id is {"value": "..."}.
template <class Tag>
Json encode_id(const Id<Tag>& id) {
  return Json::object({{"value", id.str()}});
}

template <class T>
T decode_id(JsonView json) {
  return T(json["value"].string());
}

}  // namespace minion::mesos
