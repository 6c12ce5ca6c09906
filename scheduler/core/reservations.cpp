#include "scheduler/core/reservations.h"

#include <algorithm>

#include "scheduler/core/queue.h"
#include "scheduler/core/residents.h"
#include "scheduler/core/sites.h"

namespace minion::scheduler {
namespace {

// Most preparations are over before their pod's owner could read about them.
constexpr Duration kPatienceForPreparation = 3s;

bool has_sent(const Reservation& reservation, const Write& write) {
  const std::vector<Write>& sent = reservation.preparation.writes;
  return std::count(sent.begin(), sent.end(), write) > 0;
}

void drop_reservation(State& state, PodRecord& record, Waiting& waiting) {
  waiting.reservation.reset();
  relist(state, record);
  // The room that it kept may have been declined for a long time.
  state.revive_wanted = true;
  rethink_queue(state);
}

void fail_reservation(State& state, PodRecord& record, Waiting& waiting, const std::string& why) {
  const Reservation& reservation = *waiting.reservation;
  for (const Write& write : reservation.preparation.undo) {
    state.actions.emplace_back(action::Patch{record.pod->meta.uid, write});
  }
  record.last_failure = fmt::format("it waited in vain on {} for {}: {}", reservation.node,
                                    reservation.preparation.awaited, why);
  drop_reservation(state, record, waiting);
  back_off(state, record);
  postpone(state, record, waiting);
}

}  // namespace

void begin_reservation(State& state, const Pod& pod, const Site& site, Claim claim,
                       Preparation preparation) {
  for (const Write& write : preparation.writes) {
    state.actions.emplace_back(action::Patch{pod.meta.uid, write});
  }
  Waiting& waiting = state.queue.at(pod.meta.uid);
  waiting.reservation = {.node = site.node_name,
                         .holds = std::move(claim.holds),
                         .preparation = std::move(preparation),
                         .since = state.now};
  relist(state, state.pods.at(pod.meta.uid));
  set_suitable_agents(state, waiting, 0);
  waiting.open_from.reset();
  waiting.stuck = false;
  rethink_queue(state);
}

bool review_reservation(State& state, PodRecord& record, Waiting& waiting, const Placer& placer) {
  const kube::Uid& uid = record.pod->meta.uid;
  Reservation& reservation = *waiting.reservation;
  Site* site = site_of_node(state, reservation.node);
  const Prospect prospect =
      site != nullptr ? as_whole(state, *site) : Prospect{.refusal = "the agent is gone"};
  Refusal refusal = prospect.refusal ? prospect.refusal : placer.filter(prospect.candidate);
  const std::optional<Preparation> left =
      refusal ? std::nullopt : placer.pre_bind(prospect.candidate);
  reservation.prepared = reservation.prepared || (!refusal && !left);

  const TimePoint deadline = reservation.since + state.settings.bind_timeout;
  if (!refusal && deadline <= state.now) {
    refusal = fmt::format("--bind-timeout is {}", format_duration(state.settings.bind_timeout));
  }
  state.queue_agenda.at(deadline, uid);
  if (reservation.prepared) {
    if (refusal || left) drop_reservation(state, record, waiting);
    return true;
  }

  const auto is_new = [&](const Write& write) { return !has_sent(reservation, write); };
  if (!refusal && std::any_of(left->writes.begin(), left->writes.end(), is_new)) {
    refusal = "the request was withdrawn or overtaken";
  }
  if (refusal) {
    fail_reservation(state, record, waiting, *refusal);
  } else if (const TimePoint tell = reservation.since + kPatienceForPreparation; state.now < tell) {
    state.queue_agenda.at(tell, uid);
  } else {
    set_reason(state, *record.pod, waiting,
               fmt::format("the pod waits on {} for {}", reservation.node, left->awaited));
  }
  return false;
}

void note_preparation(State& state, const kube::Uid& uid, const Write& write,
                      const Result<>& outcome) {
  Waiting* waiting = find_in(state.queue, uid);
  if (outcome || waiting == nullptr || !waiting->reservation || waiting->reservation->prepared ||
      !has_sent(*waiting->reservation, write)) {
    return;
  }
  fail_reservation(state, state.pods.at(uid), *waiting, outcome.error().message);
  state.pod_agenda.soon(uid);
}

}  // namespace minion::scheduler
