#include "pod_process.h"

#include "executor/lifecycle/status.h"
#include "executor/pods/closing.h"
#include "promises.h"

namespace minion::simulation {

PodProcess::PodProcess(const Site& site, executor::Assignment assignment)
    : site_(site),
      world_(site.cluster.world),
      assignment_(std::move(assignment)),
      uid_(assignment_.pod->meta.uid),
      life_(world_),
      start_(world_),
      next_look_(world_, [this] { look(); }) {
  if (assignment_.api_copy) status_ = assignment_.api_copy->status;
  status_is_final_ = kube::is_terminal(status_.phase) && status_.containers.empty();
  take_in_assignment();
}

void PodProcess::assign(executor::Assignment assignment) {
  if (assignment == assignment_ || (halt_ && !assignment.stop)) return;
  assignment_ = std::move(assignment);
  take_in_assignment();
}

void PodProcess::take_in_assignment() {
  const kube::PodStatus& stored = assignment_.pod->status;
  if (kube::is_terminal(stored.phase) && !kube::is_terminal(status_.phase)) status_ = stored;
  if (const auto& stop = assignment_.stop) {
    if (!halt_) world_.note("executor on {}: stops {}: {}", site_.host.name, uid_, stop->cause);
    halt_ = halt_for(assignment_, halt_, world_.wall());
  }
  look_soon();
}

void PodProcess::look() {
  if (!site_.view.ready) return;
  const kube::PodStatus known = status_;
  executor::PodFacts facts{.pod = *assignment_.pod,
                           .known = known,
                           .halt = halt_,
                           .now = world_.wall(),
                           .agent_unreachable = assignment_.agent_unreachable};
  if (const auto* seen = find_in(site_.view.containers, uid_)) facts.containers = *seen;
  if (!status_is_final_) status_ = describe_pod(facts);
  const executor::Closing closing{assignment_, status_, facts.containers, files_removed_};
  status_is_final_ = status_is_final_ || closing.has_ended();
  wanted_ = closing.wanted_in_api();
  write();

  executor::Steps steps = next_steps(facts);
  const bool recorded = writes_.next(wanted_) == Write::kNone;
  const bool may_clear = closing.may_be_cleared(recorded);
  if (may_clear && assignment_.stop) {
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
  const executor::PodProgress progress = closing.progress(recorded);
  if (std::exchange(progress_, progress) != progress) site_.on_progress();
  if (steps.look_again) next_look_.after(*steps.look_again - world_.wall());
}

Callback PodProcess::then_look(Callback first) {
  return life_.guard([this, first = std::move(first)] {
    site_.refresh_view(uid_);
    first();
    look_soon();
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
      look_soon();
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
