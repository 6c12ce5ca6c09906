#include "executor/pods/roster.h"

#include "executor/pods/admission.h"
#include "static-pods/node_pod.h"

namespace minion::executor {
namespace {

// Two versions of a static pod may want the same ports and host paths.
void mark_taken_names(std::map<kube::Uid, Sightings>& all) {
  std::set<std::string> leaving;
  for (const auto& [uid, seen] : all) {
    if (seen.in_manifests || seen.containers.empty()) continue;
    const ContainerIdentity& identity = seen.containers.front().identity;
    if (identity.is_static) leaving.insert(identity.pod_namespace + "/" + identity.pod_name);
  }
  for (auto& [uid, seen] : all) {
    seen.name_is_taken = seen.in_manifests && leaving.contains(seen.in_manifests->meta.key());
  }
}

bool is_outline(const kube::Pod& pod) {
  return pod.spec.containers.empty() && !pod.meta.deletion_time;
}

bool is_history(const Sightings& seen) {
  return seen.in_api && !seen.in_api->is_mirror() && kube::is_terminal(seen.in_api->status.phase) &&
         !seen.in_api->spec.containers.empty();
}

bool is_newcomer(const Sightings& seen, const Assignment& assignment) {
  return !assignment.is_static && !assignment.stop && !seen.last && !seen.has_files &&
         seen.containers.empty() && !kube::is_terminal(assignment.pod->status.phase);
}

}  // namespace

Roster::Roster(PodSite site, std::string node_name, const StaticSource& statics, Ledger* ledger,
               Callback on_progress)
    : site_(std::move(site)),
      node_name_(std::move(node_name)),
      statics_(statics),
      ledger_(ledger),
      on_progress_(std::move(on_progress)) {
  for (const kube::Uid& uid : pods_with_files(site_.runtime.instance())) {
    inherited_files_.insert(uid);
  }
}

void Roster::survey(const Situation& situation) {
  if (site_.runtime.state() != Runtime::State::kReady) return;
  follow_manifests();
  repair_ledger();
  std::multimap<WallTime, Assignment> newcomers;
  for (const auto& [uid, seen] : gather()) {
    if (site_.runtime.in_doubt(uid)) continue;
    std::optional<Assignment> assignment = assign(seen, situation);
    if (!assignment && is_history(seen)) {
      site_.api->pods.replace(std::make_shared<const kube::Pod>(outline_of(*seen.in_api)));
    }
    if (assignment && is_newcomer(seen, *assignment)) {
      newcomers.emplace(assignment->pod->meta.created, *assignment);
    } else {
      apply(uid, std::move(assignment));
    }
  }
  for (const auto& [created, assignment] : newcomers) admit(assignment);
  mirror(situation);
  keep_inputs(situation);
}

void Roster::containers_changed(const kube::Uid& pod) {
  if (const auto worker = workers_.find(pod); worker != workers_.end()) worker->second.look_soon();
}

void Roster::runtime_changed() {
  for (auto& [uid, worker] : workers_) worker.look_soon();
}

const PodWorker* Roster::find(const kube::Uid& pod) const {
  const auto worker = workers_.find(pod);
  return worker != workers_.end() ? &worker->second : nullptr;
}

void Roster::follow_manifests() {
  if (manifests_ == statics_.manifests()) return;
  manifests_ = statics_.manifests();
  static_pods_.clear();
  site_.uncounted_pods.clear();
  for (const auto& manifest : manifests_) {
    auto pod = std::make_shared<const kube::Pod>(static_pods::pod_on_node(*manifest, node_name_));
    static_pods_[pod->meta.uid] = {manifest, pod};
    if (statics_.is_uncounted(*manifest)) site_.uncounted_pods.insert(pod->meta.uid);
  }
}

void Roster::repair_ledger() {
  if (ledger_ == nullptr || ledger_->damage().empty() || !site_.api->synced()) return;
  for (const auto& [key, pod] : site_.api->pods.objects()) {
    if (!ledger_->repair(*pod, site_.options.default_limits, WallClock::now())) continue;
    site_.warn(*pod, "", "CheckpointDamaged",
               "The executor's record of the pod's task was damaged, and has been made anew");
  }
}

std::map<kube::Uid, Sightings> Roster::gather() const {
  std::map<kube::Uid, Sightings> all;
  for (const auto& [uid, known] : static_pods_) all[uid].in_manifests = known.pod;
  const std::vector<kube::Uid> on_docker = site_.runtime.pods();
  const std::set<kube::Uid> known_here(on_docker.begin(), on_docker.end());
  if (site_.api != nullptr && site_.api->synced()) {
    for (const auto& [key, pod] : site_.api->pods.objects()) {
      if (!pod->is_mirror()) {
        if (is_outline(*pod) && !known_here.contains(pod->meta.uid)) continue;
        all[pod->meta.uid].in_api = pod;
        continue;
      }
      const kube::Uid shown(pod->meta.annotation(kube::kMirrorAnnotation));
      const auto known = static_pods_.find(shown);
      if (known != static_pods_.end() && known->second.pod->meta.key() == key) {
        all[shown].in_api = pod;
      }
    }
  }
  if (site_.api != nullptr) {
    for (const PodPointer& pod : site_.api->remembered_pods()) all[pod->meta.uid].remembered = pod;
  }
  if (ledger_ != nullptr) note_tasks(ledger_->records(), all);
  for (const kube::Uid& uid : on_docker) {
    all[uid].containers = site_.runtime.containers(uid);
  }
  for (const kube::Uid& uid : inherited_files_) all[uid].has_files = true;
  for (const auto& [uid, worker] : workers_) {
    Sightings& seen = all[uid];
    seen.has_files = worker.has_files();
    seen.without_port = worker.task_without_port();
    seen.last = worker.assignment();
    seen.finished = kube::is_terminal(worker.status().phase) && !worker.assignment().stop;
  }
  for (auto& [uid, seen] : all) seen.uid = uid;
  mark_taken_names(all);
  mark_expired(all);
  return all;
}

void Roster::apply(const kube::Uid& uid, std::optional<Assignment> assignment) {
  // A pod that is wanted again while it is being stopped first goes altogether, unless it was only
  // remembered: such a one never settles.
  const PodWorker* old = find(uid);
  if (!assignment || (old != nullptr && old->assignment().stop && !assignment->stop &&
                      (old->progress().settled || old->assignment().remembered))) {
    workers_.erase(uid);
  }
  if (!assignment) return;
  inherited_files_.erase(uid);
  PodWorker& worker = workers_.try_emplace(uid, site_, *assignment, on_progress_).first->second;
  worker.assign(std::move(*assignment));
  // The worker acts on a later turn of the loop, so this is on disk before any container is made.
  if (ledger_ != nullptr) ledger_->note_pod(worker.assignment().task);
}

void Roster::admit(const Assignment& newcomer) {
  std::optional<Rejection> rejection;
  if (has_unchecked_affinity(*newcomer.pod)) {
    const auto node = site_.api->reporter.node();
    if (!node) return;  // Its arrival brings another survey.
    rejection = check_affinity(newcomer.pod->spec, node->meta);
  }
  std::vector<const Assignment*> admitted;
  for (const auto& [uid, worker] : workers_) {
    // A pod that was deleted by force holds nothing that its successor cannot wait for.
    const bool counts = worker.assignment().api_copy || !worker.assignment().stop;
    if (counts && !kube::is_terminal(worker.status().phase))
      admitted.push_back(&worker.assignment());
  }
  if (!rejection) rejection = find_conflict(newcomer, admitted, site_.capacity);
  const kube::Uid& uid = newcomer.pod->meta.uid;
  apply(uid, newcomer);
  if (rejection) workers_.at(uid).reject(rejection->reason, rejection->message);
}

// Until every pod is known, any checkpoint may be that of a pod which has no worker yet.
void Roster::keep_inputs(const Situation& situation) {
  if (site_.api == nullptr) return;
  ApiInputs& inputs = site_.api->inputs;
  if (situation.api_known || situation.shutdown_at) inputs.config().remove_unused();
  if (!situation.api_known) return;
  std::set<std::string> namespaces;
  for (const auto& [uid, worker] : workers_) {
    if (worker.needs_inputs()) namespaces.insert(worker.assignment().pod->meta.ns);
  }
  inputs.services().keep(std::move(namespaces));
}

void Roster::mirror(const Situation& situation) {
  if (site_.api == nullptr || !situation.manifests_known || !site_.api->synced()) return;
  Mirrors::StaticPods wanted;
  for (const auto& [uid, worker] : workers_) {
    const Assignment& assignment = worker.assignment();
    if (!assignment.is_static || situation.shutdown_at) continue;
    const auto known = static_pods_.find(uid);
    const bool stays = known != static_pods_.end() && !assignment.stop;
    wanted[uid] = {assignment.pod->meta.key(), stays ? known->second.manifest : nullptr,
                   kube::is_terminal(worker.status().phase)};
  }
  site_.api->mirrors.want(std::move(wanted), site_.api->reporter.node_uid());
}

}  // namespace minion::executor
