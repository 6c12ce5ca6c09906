#include "common/kube/pod_status.h"

#include <algorithm>
#include <array>

namespace minion::kube {
namespace {

constexpr std::array<std::string_view, 4> kPhases = {"Pending", "Running", "Succeeded", "Failed"};
constexpr std::array<std::string_view, 3> kStates = {"waiting", "running", "terminated"};

constexpr std::array<std::string_view, 3> kLists = {"initContainerStatuses", "containerStatuses",
                                                    "ephemeralContainerStatuses"};

WallTime decode_time(JsonView json) {
  return parse_time(json.text()).value_or(WallTime());
}

// In a patch, null removes what was there.
Json text_or_null(const std::string& text) {
  return text.empty() ? Json() : Json(text);
}

Json time_or_null(WallTime time) {
  return time == WallTime() ? Json() : Json(format_time(time));
}

Json number_or_null(std::int64_t number) {
  return number == 0 ? Json() : Json(number);
}

std::optional<ContainerState> decode_state(JsonView states) {
  for (std::size_t kind = 0; kind < kStates.size(); ++kind) {
    if (const JsonView json = states[kStates[kind]]) {
      return ContainerState{static_cast<ContainerState::Kind>(kind),
                            json["reason"].string(),
                            json["message"].string(),
                            static_cast<int>(json["exitCode"].integer()),
                            decode_time(json["startedAt"]),
                            decode_time(json["finishedAt"]),
                            json["containerID"].string()};
    }
  }
  return std::nullopt;
}

Json encode_state(const ContainerState& state) {
  Json json = Json::object();
  if (state.kind == ContainerState::Kind::kTerminated) json.set("exitCode", state.exit_code);
  json.set_unless_empty("reason", state.reason)
      .set_unless_empty("message", state.message)
      .set_unless_empty("startedAt", time_or_null(state.started))
      .set_unless_empty("finishedAt", time_or_null(state.finished))
      .set_unless_empty("containerID", state.container_id);
  return Json::object({{kStates.at(static_cast<std::size_t>(state.kind)), json}});
}

std::optional<ResourceRequirements> decode_container_resources(JsonView json) {
  if (!json) return std::nullopt;
  return ResourceRequirements{decode_resource_list(json["requests"]),
                              decode_resource_list(json["limits"])};
}

VolumeMountStatus decode_mount_status(JsonView json) {
  return {json["name"].string(), json["mountPath"].string(), json["readOnly"].boolean(),
          json["recursiveReadOnly"].text() == "Enabled"};
}

Json encode_mount_status(const VolumeMountStatus& mount) {
  Json json = Json::object({{"name", mount.name}, {"mountPath", mount.mount_path}});
  if (!mount.read_only) return json;
  json.set("readOnly", true).set("recursiveReadOnly", mount.recursively ? "Enabled" : "Disabled");
  return json;
}

std::optional<ContainerUser> decode_user(JsonView json) {
  if (!json) return std::nullopt;
  return ContainerUser{json["uid"].integer(), json["gid"].integer(),
                       json["supplementalGroups"].map([](JsonView id) { return id.integer(); })};
}

Json encode_user(const ContainerUser& user) {
  const Json groups = Json::array_of(user.groups, [](std::int64_t id) { return Json(id); });
  return Json::object({{"uid", user.uid}, {"gid", user.gid}, {"supplementalGroups", groups}});
}

Json encode_containers(const std::vector<ContainerStatus>& containers, std::size_t which) {
  Json list;
  for (const ContainerStatus& container : containers) {
    if (container.list != static_cast<ContainerStatus::List>(which)) continue;
    Json json = Json::object({{"name", container.name},
                              {"state", encode_state(container.state)},
                              {"ready", container.ready},
                              {"started", container.started},
                              {"restartCount", container.restart_count},
                              {"image", container.image},
                              {"imageID", container.image_id}});
    if (container.last_state) json.set("lastState", encode_state(*container.last_state));
    if (container.resources) json.set("resources", encode_requirements(*container.resources));
    json.set_unless_empty("allocatedResources", encode_resource_list(container.allocated));
    json.set_unless_empty("volumeMounts", Json::array_of(container.mounts, encode_mount_status));
    if (container.user) json.set("user", Json::object({{"linux", encode_user(*container.user)}}));
    list.push(std::move(json.set_unless_empty("containerID", container.container_id)));
  }
  return list;
}

// Address lists merge by key, which would leave a pod whose address changed with two.
Json encode_addresses(const std::string& ip) {
  if (ip.empty()) return {};
  return Json::array({Json::object({{"ip", ip}}), Json::object({{"$patch", "replace"}})});
}

}  // namespace

std::string_view to_string(Phase phase) {
  return kPhases.at(static_cast<std::size_t>(phase));
}

const Condition* PodStatus::find_condition(std::string_view type) const {
  const auto found =
      std::find_if(conditions.begin(), conditions.end(),
                   [&](const Condition& condition) { return condition.type == type; });
  return found != conditions.end() ? &*found : nullptr;
}

const ContainerStatus* PodStatus::find_container(std::string_view name) const {
  const auto found =
      std::find_if(containers.begin(), containers.end(),
                   [&](const ContainerStatus& status) { return status.name == name; });
  return found != containers.end() ? &*found : nullptr;
}

bool PodStatus::ready() const {
  const Condition* condition = find_condition("Ready");
  return condition != nullptr && condition->holds;
}

bool PodStatus::refused_outright() const {
  const auto was_made = [](const ContainerStatus& each) { return !each.container_id.empty(); };
  return reason == kUnsupported && std::ranges::none_of(containers, was_made);
}

PodStatus decode_pod_status(JsonView json) {
  PodStatus status{.reason = json["reason"].string(),
                   .message = json["message"].string(),
                   .host_ip = json["hostIP"].string(),
                   .pod_ip = json["podIP"].string(),
                   .start_time = parse_time(json["startTime"].text()),
                   .observed_generation = json["observedGeneration"].integer()};
  const auto* phase = std::find(kPhases.begin(), kPhases.end(), json["phase"].text());
  if (phase != kPhases.end()) status.phase = static_cast<Phase>(phase - kPhases.begin());
  status.conditions = json["conditions"].map([](JsonView item) {
    return Condition{item["type"].string(),
                     item["status"].text() == "True",
                     item["reason"].string(),
                     item["message"].string(),
                     decode_time(item["lastTransitionTime"]),
                     item["observedGeneration"].integer()};
  });
  for (std::size_t list = 0; list < kLists.size(); ++list) {
    for (const JsonView item : json[kLists[list]].items()) {
      status.containers.push_back(
          {.name = item["name"].string(),
           .list = static_cast<ContainerStatus::List>(list),
           .state = decode_state(item["state"]).value_or(ContainerState{}),
           .last_state = decode_state(item["lastState"]),
           .ready = item["ready"].boolean(),
           .started = item["started"].boolean(),
           .restart_count = static_cast<int>(item["restartCount"].integer()),
           .image = item["image"].string(),
           .image_id = item["imageID"].string(),
           .container_id = item["containerID"].string(),
           .resources = decode_container_resources(item["resources"]),
           .allocated = decode_resource_list(item["allocatedResources"]),
           .mounts = item["volumeMounts"].map(decode_mount_status),
           .user = decode_user(item["user"]["linux"])});
    }
  }
  return status;
}

Json encode_status_patch(const PodStatus& status) {
  const auto encode_condition = [](const Condition& condition) {
    return Json::object({{"type", condition.type},
                         {"status", condition.holds ? "True" : "False"},
                         {"reason", text_or_null(condition.reason)},
                         {"message", text_or_null(condition.message)},
                         {"lastTransitionTime", time_or_null(condition.since)},
                         {"observedGeneration", number_or_null(condition.observed_generation)}});
  };
  Json conditions = Json::array_of(status.conditions, encode_condition);
  for (const std::string_view type : {kResizePending, kResizeInProgress}) {
    if (status.find_condition(type) != nullptr) continue;
    conditions.push(Json::object({{"type", type}, {"$patch", "delete"}}));
  }
  Json patch = Json::object({{"phase", to_string(status.phase)},
                             {"reason", text_or_null(status.reason)},
                             {"message", text_or_null(status.message)},
                             {"hostIP", text_or_null(status.host_ip)},
                             {"hostIPs", encode_addresses(status.host_ip)},
                             {"podIP", text_or_null(status.pod_ip)},
                             {"podIPs", encode_addresses(status.pod_ip)},
                             {"startTime", time_or_null(status.start_time.value_or(WallTime()))},
                             {"observedGeneration", number_or_null(status.observed_generation)},
                             {"conditions", conditions}});
  for (std::size_t list = 0; list < kLists.size(); ++list) {
    patch.set(kLists[list], encode_containers(status.containers, list));
  }
  return patch;
}

}  // namespace minion::kube
