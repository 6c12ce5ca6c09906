#include "scheduler/core/residents.h"

#include "common/base/strings.h"
#include "scheduler/model/names.h"

namespace minion::scheduler {
namespace {

void change_hold(State& state, const std::string& hold, const Listing& listing, bool held) {
  auto& claimants = state.claimants[hold];
  const std::pair claimant(listing.reserved, listing.pod->meta.uid);
  if (held) claimants.insert(claimant);
  if (!held) claimants.erase(claimant);
  if (!claimants.empty()) {
    state.cluster.holders[hold] = claimants.begin()->second;
    return;
  }
  state.claimants.erase(hold);
  state.cluster.holders.erase(hold);
}

void show(State& state, PodRecord& record, Listing listing) {
  Listing& shown = record.listing;
  if (listing == shown) return;
  if (shown.pod) state.cluster.remove(*shown.pod);
  for (const std::string& hold : shown.holds) change_hold(state, hold, shown, false);
  shown = std::move(listing);
  if (shown.pod) state.cluster.add({shown.pod.get(), shown.node.get()});
  for (const std::string& hold : shown.holds) change_hold(state, hold, shown, true);
}

void lodge(State& state, PodRecord& record, const std::string& node_name, bool counted) {
  Lodging& lodging = record.lodging;
  if (lodging.node_name == node_name && lodging.counted == counted) return;
  if (const auto left = state.tenants.find(lodging.node_name); left != state.tenants.end()) {
    left->second.counted -= lodging.counted ? 1 : 0;
    left->second.pods.erase(record.pod->meta.uid);
    if (left->second.pods.empty()) state.tenants.erase(left);
  }
  lodging = {node_name, counted};
  if (node_name.empty()) return;
  Tenants& tenants = state.tenants[node_name];
  tenants.counted += counted ? 1 : 0;
  tenants.pods.insert(record.pod->meta.uid);
}

}  // namespace

std::vector<std::string> holds_of(const State& state, const PodRecord& record) {
  const kube::Meta& meta = record.pod->meta;
  const TaskRecord* task = find_in(state.tasks, record.task);
  const bool is_placed = task != nullptr && task->placement;
  const std::string* list =
      find_in(is_placed ? task->placement->annotations : meta.annotations, kHoldsAnnotation);
  if (list == nullptr) return {};
  // A manifest that was copied from a running pod lists the holds of that one.
  const mesos::TaskId named(meta.annotation(contract::kTaskIdAnnotation));
  if (!is_placed && contract::pod_of_task(named) != meta.uid) return {};
  return split(*list, ',');
}

void relist(State& state, PodRecord& record) {
  const Pod& pod = *record.pod;
  const Waiting* waiting = record.task.empty() ? find_in(state.queue, pod.meta.uid) : nullptr;
  const Reservation* reservation =
      waiting != nullptr && waiting->reservation ? &*waiting->reservation : nullptr;
  const std::string& node_name =
      reservation != nullptr && record.node_name().empty() ? reservation->node : record.node_name();
  if (pod.finished()) return unlist(state, record);
  lodge(state, record, node_name, !record.task.empty() || pod.is_mirror());
  const NodePointer* node = find_in(state.nodes, node_name);
  if (node == nullptr) return show(state, record, {});
  Listing listing{record.pod, *node, holds_of(state, record), reservation != nullptr};
  if (reservation != nullptr) {
    listing.holds.insert(listing.holds.end(), reservation->holds.begin(), reservation->holds.end());
  }
  show(state, record, std::move(listing));
}

void unlist(State& state, PodRecord& record) {
  lodge(state, record, "", false);
  show(state, record, {});
}

void relist_tenants(State& state, const std::string& node_name) {
  const Tenants* tenants = find_in(state.tenants, node_name);
  if (tenants == nullptr) return;
  for (const kube::Uid& uid : std::set(tenants->pods)) relist(state, state.pods.at(uid));
}

Supposition::~Supposition() {
  for (PodRecord* record : moved_) restore(*record);
}

void Supposition::add(PodRecord& record, const NodePointer& node) {
  if (record.listing.pod) return;
  moved_.push_back(&record);
  show(state_, record, {record.pod, node});
}

void Supposition::remove(PodRecord& record) {
  moved_.push_back(&record);
  show(state_, record, {});
}

void Supposition::restore(PodRecord& record) {
  relist(state_, record);
}

}  // namespace minion::scheduler
