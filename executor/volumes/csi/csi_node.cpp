#include "executor/volumes/csi/csi_node.h"

#include <limits>

#include "common/base/backoff.h"

namespace minion::executor::csi {
namespace {

std::string csi_node_path(std::string_view name) {
  return kube::object_path("apis/storage.k8s.io/v1", "csinodes", "", name);
}

Json encode_driver_entry(const Driver& driver) {
  std::vector<std::string> keys;
  for (const auto& [key, value] : driver.node.topology) keys.push_back(key);
  Json entry = Json::object({{"name", driver.name}, {"nodeID", driver.node.node_id}});
  entry.set_unless_empty("topologyKeys", keys);
  if (const std::int64_t most = driver.node.max_volumes; most > 0) {
    const std::int64_t count = std::min<std::int64_t>(most, std::numeric_limits<int>::max());
    entry.set("allocatable", Json::object({{"count", count}}));
  }
  return entry;
}

// `entries` is by the drivers' names.
Json encode_csi_node(const kube::Meta& node, JsonView entries, JsonView present) {
  const Json owner = Json::object(
      {{"apiVersion", "v1"}, {"kind", "Node"}, {"name", node.name}, {"uid", node.uid.str()}});
  Json metadata = present["metadata"];
  metadata.set("name", node.name).set("ownerReferences", Json::array({owner}));
  const Json drivers =
      Json::array_of(entries.members(), [](const auto& entry) { return Json(entry.second); });
  return Json::object({{"metadata", metadata}, {"spec", Json::object({{"drivers", drivers}})}});
}

// The labels that the Node lacks.
Result<StringMap> missing_topology(const kube::Meta& node, const Driver& driver) {
  StringMap missing;
  for (const auto& [key, value] : driver.node.topology) {
    const auto present = node.labels.find(key);
    if (present == node.labels.end()) {
      missing.emplace(key, value);
    } else if (present->second != value) {
      return fail("it reports the topology {}={}, but the Node has the label {}={}", key, value,
                  key, present->second);
    }
  }
  return missing;
}

Task<Result<Json>> patch_node_metadata(kube::Client& client, const kube::Meta& node,
                                       std::string_view field, Json changes) {
  const Json patch = Json::object({{"metadata", Json::object({{field, std::move(changes)}})}});
  const std::string path = kube::object_path("api/v1", "nodes", "", node.name);
  co_return co_await client.patch(path, kube::PatchType::kMerge, patch);
}

}  // namespace

CsiNodeWriter::CsiNodeWriter(ApiConnection& api, const Registry& registry)
    : api_(api), registry_(registry), job_(api.client.loop(), run()) {}

Task<> CsiNodeWriter::run() {
  Loop& loop = api_.client.loop();
  Random random = loop.make_random();
  Backoff backoff(500ms, 30s);
  for (;;) {
    Result<> synced;
    const auto node = api_.reporter.node();
    if (node && api_.reporter.node_is_ours()) synced = co_await sync(node->meta);
    if (synced) {
      warning_.clear();
      backoff.reset();
      co_await due_.wait();
      continue;
    }
    if (!kube::is_connection_failure(synced.error())) {
      warning_.report("cannot publish the node's CSI drivers: " + synced.error().message);
    }
    co_await sleep(loop, backoff.next(random));
  }
}

// The labels go first, since a provisioner looks on the Node for the keys that the CSINode names.
Task<Result<>> CsiNodeWriter::sync(kube::Meta node) {
  const Registry::Drivers drivers = registry_.drivers();
  const bool is_complete = registry_.synced();
  Json entries = Json::object();
  StringMap node_ids;
  for (const auto& [name, driver] : drivers) {
    const Result<bool> labelled = co_await label_node(node, driver);
    if (!labelled) co_return fail(labelled.error());
    if (!*labelled) continue;
    entries.set(name, encode_driver_entry(*driver));
    node_ids.emplace(name, driver->node.node_id);
  }
  std::string wanted = fmt::format("{} {} {}", node.uid, is_complete, entries.dump());
  if (wanted != written_) {
    const Result<> written = co_await write_csi_node(node, entries, is_complete);
    if (!written) co_return written;
    written_ = std::move(wanted);
  }
  const std::string annotation = node_ids.empty() ? "" : Json(node_ids).dump();
  if (!is_complete || node.annotation(kNodeIdAnnotation) == annotation) co_return Result<>();
  const Json change = Json().set(kNodeIdAnnotation, node_ids.empty() ? Json() : Json(annotation));
  const auto patched = co_await patch_node_metadata(api_.client, node, "annotations", change);
  co_return patched.map([](const Json&) {});
}

// Gives false for a driver whose topology this Node cannot have.
Task<Result<bool>> CsiNodeWriter::label_node(const kube::Meta& node, DriverPointer driver) {
  const Result<StringMap> missing = missing_topology(node, *driver);
  std::string refusal = missing ? "" : missing.error().message;
  if (missing && !missing->empty()) {
    const Json labels(*missing);
    const auto patched = co_await patch_node_metadata(api_.client, node, "labels", labels);
    if (!patched && !patched.error().is(kube::Reason::kForbidden)) co_return fail(patched.error());
    if (!patched) refusal = patched.error().message;
  }
  if (std::exchange(refusals_[driver->name], refusal) != refusal && !refusal.empty()) {
    const std::string message =
        fmt::format("The CSI driver {} is left out of the CSINode: {}", driver->name, refusal);
    log::warning("{}", message);
    const kube::ObjectReference subject("Node", {.name = node.name, .uid = kube::Uid(node.name)});
    api_.events.warning(subject, "FailedCSIRegistration", message);
  }
  co_return refusal.empty();
}

Task<Result<>> CsiNodeWriter::write_csi_node(const kube::Meta& node, Json entries,
                                             bool is_complete) {
  const std::string path = csi_node_path(node.name);
  Result<Json> answer = co_await api_.client.get(path);
  if (answer) {
    // A new executor has yet to hear from drivers that may have been there all along.
    for (const JsonView entry : (*answer)["spec"]["drivers"].items()) {
      if (!is_complete && !entries[entry["name"].text()]) entries.set(entry["name"].text(), entry);
    }
    const Json changed = encode_csi_node(node, entries, *answer);
    answer = co_await api_.client.replace(path, changed);
    if (answer) co_return Result<>();
    if (!answer.error().is(kube::Reason::kInvalid)) co_return fail(answer.error());
    // An entry cannot be changed, as it must be when a driver comes back with another limit.
    const Json options = Json::object();
    answer = co_await api_.client.remove(path, options);
  }
  if (!answer && !answer.error().is(kube::Reason::kNotFound)) co_return fail(answer.error());
  const Json object = encode_csi_node(node, entries, JsonView());
  answer = co_await api_.client.create(csi_node_path(""), object);
  co_return answer.map([](const Json&) {});
}

}  // namespace minion::executor::csi
