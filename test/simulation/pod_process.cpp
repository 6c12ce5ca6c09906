#include "pod_process.h"

#include "executor/pods/lifecycle/status.h"
#include "executor/pods/lifecycle/termination.h"
#include "promises.h"

namespace minion::simulation {

PodProcess::PodProcess(const Site& site, executor::DesiredPod desired)
    : site_(site),
      world_(site.cluster.world),
      desired_(std::move(desired)),
      uid_(desired_.pod->meta.uid),
      life_(world_),
      start_(world_),
      next_sync_(world_, [this] { sync(); }) {
  if (desired_.api_copy) status_ = desired_.api_copy->status;
  status_is_final_ = kube::is_terminal(status_.phase) && status_.containers.empty();
  take_in_assignment();
}

void PodProcess::assign(executor::DesiredPod desired) {
  if (desired == desired_ || (stop_request_ && !desired.stop)) return;
  desired_ = std::move(desired);
  take_in_assignment();
}

void PodProcess::take_in_assignment() {
  const kube::PodStatus& stored = desired_.pod->status;
  if (kube::is_terminal(stored.phase) && !kube::is_terminal(status_.phase)) status_ = stored;
  if (const auto& stop = desired_.stop) {
    if (!stop_request_)
      world_.note("executor on {}: stops {}: {}", site_.host.name, uid_, stop->cause);
    stop_request_ = stop_request_for(desired_, stop_request_, world_.wall());
  }
  sync_soon();
}

void PodProcess::sync() {
  if (!site_.view.ready) return;
  const kube::PodStatus known = status_;
  executor::PodFacts facts{.pod = *desired_.pod,
                           .known = known,
                           .stop_request = stop_request_,
                           .now = world_.wall(),
                           .agent_unreachable = desired_.agent_unreachable};
  if (const auto* sources = find_in(site_.view.containers, uid_)) facts.containers = *sources;
  if (!status_is_final_) status_ = describe_pod(facts);
  const executor::Termination termination{desired_, status_, facts.containers, files_removed_};
  status_is_final_ = status_is_final_ || termination.has_ended();
  wanted_ = termination.wanted_in_api();
  write();

  executor::Steps steps = next_steps(facts);
  const bool recorded = writes_.next(wanted_) == Write::kNone;
  const bool may_clear = termination.may_be_cleared(recorded);
  if (may_clear && desired_.stop) {
    for (const Container& container : facts.containers) steps.remove.push_back(container.id);
  }
  carry_out(steps);
  if (may_clear && !files_removed_) {
    life_.after(5ms, then_look([this] {
                  site_.host.sandbox->pod_files.erase(uid_);
                  files_removed_ = true;
                  site_.on_progress();
                }));
  }
  const executor::PodProgress progress = termination.progress(recorded);
  if (std::exchange(progress_, progress) != progress) site_.on_progress();
  if (steps.sync_again) next_sync_.after(*steps.sync_again - world_.wall());
}

Callback PodProcess::then_look(Callback first) {
  return life_.guard([this, first = std::move(first)] {
    site_.refresh_view(uid_);
    first();
    sync_soon();
  });
}

void PodProcess::carry_out(const executor::Steps& steps) {
  Docker& docker = site_.host.docker;
  if (steps.ending) {
    start_.renew();
    starting_ = false;
  }
  if (steps.start && !std::exchange(starting_, true)) {
    site_.host.sandbox->pod_files.insert(uid_);
    const ContainerId id = Docker::id_of(steps.start->identity);
    docker.create(steps.start->identity, start_.guard([this, &docker, id] {
      site_.refresh_view(uid_);
      docker.start(id, start_.guard(then_look([this] { starting_ = false; })));
    }));
  }
  for (const executor::Steps::Stop& stop : steps.stop) {
    const WallTime deadline = world_.wall() + stop.grace;
    const auto [entry, is_new] = stopping_.emplace(stop.id, deadline);
    if (!is_new && entry->second < deadline + 1s) continue;
    entry->second = deadline;
    docker.stop(stop.id, stop.grace, then_look([this, id = stop.id] { stopping_.erase(id); }));
  }
  for (const ContainerId& id : steps.remove) {
    if (removing_.insert(id).second)
      docker.remove(id, then_look([this, id] { removing_.erase(id); }));
  }
}

void PodProcess::write() {
  const Write kind = writes_.next(wanted_);
  if (kind == Write::kNone || std::exchange(writing_, true)) return;
  const auto conclude = [this](Duration pause) {
    life_.after(pause, [this] {
      writing_ = false;
      sync_soon();
    });
  };
  const auto work = [this, conclude, &cluster = site_.cluster, kind, sent = wanted_,
                     version = writes_.version(wanted_.object->meta)]() -> Callback {
    const kube::Uid& uid = sent.object->meta.uid;
    const PodPointer present = cluster.api.pods.find(uid.str());
    if (!present) {
      return [this, conclude, sent] {
        writes_.note_gone(sent);
        conclude(0s);
      };
    }
    if (kind == Write::kStatus && present->meta.resource_version != version) {
      return [conclude] { conclude(500ms); };
    }
    if (kind == Write::kStatus) cluster.promises.set_status(*present, sent.status);
    if (kind == Write::kFinishDeletion) cluster.promises.finish_deletion(uid);
    cluster.world.expect(kind != Write::kBeginDeletion || present->terminating(),
                         "the executor deletes the living pod {}", uid);
    return [this, conclude, kind, sent, after = std::to_string(cluster.api.pods.version)] {
      writes_.note_done(kind, sent, after);
      conclude(0s);
    };
  };
  site_.cluster.api.request(
      life_, [&host = site_.host] { return host.reaches_api(); }, work);
}

}  // namespace minion::simulation
