#include "executor/volumes/csi/expansion.h"

#include <algorithm>

#include "common/grpc/call.h"
#include "common/kube/claims.h"

namespace minion::executor::csi {
namespace {

constexpr std::string_view kResizeStatuses = "allocatedResourceStatuses";

std::string_view resize_status_of(JsonView claim) {
  return claim["status"][kResizeStatuses]["storage"].text();
}

Json conditions_without(JsonView claim, std::initializer_list<std::string_view> types) {
  Json kept = Json::array();
  for (const JsonView condition : claim["status"]["conditions"].items()) {
    if (std::ranges::count(types, condition["type"].text()) == 0) kept.push(condition);
  }
  return kept;
}

Json claim_status_patch(JsonView claim, Json status) {
  const Json version = Json::object({{"resourceVersion", claim["metadata"]["resourceVersion"]}});
  return Json::object({{"metadata", version}, {"status", std::move(status)}});
}

}  // namespace

Expansion expansion_of(JsonView claim, Bytes known_size) {
  const std::string_view status = resize_status_of(claim);
  if (status == "NodeResizePending" || status == "NodeResizeInProgress") return Expansion::kPending;
  if (!status.empty()) return Expansion::kNone;
  // An older resizer sets only the condition.
  if (conditions_without(claim, {"FileSystemResizePending"}).size() <
      claim["status"]["conditions"].size()) {
    return Expansion::kPending;
  }
  const bool follows =
      std::ranges::count(claim["spec"]["accessModes"].strings(), "ReadWriteMany") > 0 &&
      !claim["metadata"]["annotations"]["volume.kubernetes.io/node-expansion-not-required"];
  const bool has_grown = kube::decode_storage_size(claim["status"]["capacity"]) > known_size;
  return follows && has_grown ? Expansion::kElsewhere : Expansion::kNone;
}

Json expansion_begun(JsonView claim) {
  if (resize_status_of(claim) != "NodeResizePending") return {};
  return claim_status_patch(
      claim, Json().set(kResizeStatuses, Json().set("storage", "NodeResizeInProgress")));
}

Json expansion_finished(JsonView claim, Bytes size) {
  const Json conditions = conditions_without(
      claim, {"Resizing", "FileSystemResizePending", "ControllerResizeError", "NodeResizeError"});
  return claim_status_patch(claim,
                            Json::object({{"capacity", Json().set("storage", size.str())},
                                          {"conditions", conditions},
                                          {kResizeStatuses, Json().set("storage", Json())}}));
}

Json expansion_failed(JsonView claim, const Error& cause, WallTime now) {
  Json conditions = conditions_without(claim, {"NodeResizeError"});
  conditions.push(Json::object({{"type", "NodeResizeError"},
                                {"status", "True"},
                                {"lastTransitionTime", format_time(now)},
                                {"message", "failed to expand pvc with " + cause.message}}));
  Json status = Json::object({{"conditions", conditions}});
  if (cause.is(grpc::kInvalidArgument) || cause.is(grpc::kOutOfRange) ||
      cause.is(grpc::kNotFound)) {
    status.set(kResizeStatuses, Json().set("storage", "NodeResizeInfeasible"));
  }
  return claim_status_patch(claim, std::move(status));
}

}  // namespace minion::executor::csi
