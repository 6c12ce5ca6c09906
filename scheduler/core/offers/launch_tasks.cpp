#include "scheduler/core/offers/launch_tasks.h"

#include <algorithm>

#include "common/contract/task_size.h"
#include "scheduler/core/agents/minion_task.h"
#include "scheduler/core/pods/dry_run.h"
#include "scheduler/model/names.h"

namespace minion::scheduler {
namespace {

// Keeps what a pod needs from the pods that are served after it. `offers` are those of one agent.
void keep_room(const Demand& demand, std::span<OpenOffer> offers) {
  for (OpenOffer& offer : offers) {
    set_aside(demand, offer.left.candidate);
    offer.merged->second.resources.take(demand.amounts_on(offer.agent->info()), demand.roles);
  }
}

}  // namespace

void TaskLauncher::launch_what_fits(MergedOffers& offers) {
  const std::vector<QueuedPod*> pods = queue_.sorted([this](const QueuedPod& queued) {
    return queued.demand() && (queue_.takes_offers(queued) || !queued.destination().empty());
  });
  const auto has_tasks = [](const auto& entry) { return !entry.second.tasks.empty(); };
  if (pods.empty() && !agents_.any_wants_minion() && std::ranges::none_of(offers, has_tasks))
    return;
  std::vector<OpenOffer> opened = open(offers);
  serve_pods(pods, opened);
  for (OpenOffer& offer : opened) start_minion_if_wanted(offer);
  accept(opened, offers);
}

std::vector<OpenOffer> TaskLauncher::open(MergedOffers& offers) {
  std::vector<OpenOffer> opened;
  opened.reserve(offers.size());
  for (auto merged = offers.begin(); merged != offers.end(); ++merged) {
    TrackedAgent* agent = agents_.find(merged->first.first);
    if (agent == nullptr) continue;
    opened.push_back({.merged = merged,
                      .agent = agent,
                      .left = candidates_.as_offered(*agent, merged->second.resources)});
  }
  return opened;
}

void TaskLauncher::serve_pods(const std::vector<QueuedPod*>& pods, std::span<OpenOffer> offers) {
  OfferChooser chooser(context_, agents_, offers);
  DryRun dry_run(cache_);
  keep_room_for_pods_being_read(chooser);
  for (QueuedPod* queued : pods) {
    if (queue_.takes_offers(*queued) && try_to_place(*queued, chooser)) {
      queue_.remove(queued->uid());
      continue;
    }
    const TrackedAgent* agent = agents_.find_by_node(queued->destination());
    if (agent == nullptr || !agent->node()) continue;
    keep_room(*queued->demand(), chooser.offers_of(agent));
    // Later pods must see it there. Otherwise, if it has preempted a pod for its anti-affinity, the
    // victim's replacement would take the victim's place.
    dry_run.add(queued->tracked(), agent->node());
    chooser.pod_placed();
  }
}

// A pod that has just lost its task is not in the queue until it has been read from the API server.
void TaskLauncher::keep_room_for_pods_being_read(const OfferChooser& chooser) {
  for (const kube::Uid& uid : pods_.being_read()) {
    const TrackedPod& tracked = pods_.at(uid);
    const Pod& pod = *tracked.pod();
    if (!tracked.has_lost_its_task()) continue;
    if (const auto demand = demand_of(pod, context_.settings())) {
      keep_room(*demand, chooser.offers_of(agents_.find_by_node(pod.spec.node_name)));
    }
  }
}

// Returns true if the pod has got a task.
bool TaskLauncher::try_to_place(QueuedPod& queued, OfferChooser& chooser) {
  const Placer placer = candidates_.placer_for(queued.pod(), *queued.demand());
  OpenOffer* chosen = chooser.choose(queued, placer);
  if (chosen == nullptr) return false;

  if (auto preparation = placer.pre_bind(chosen->left.candidate)) {
    // Only the claim's holds are kept, so the resources are taken from a copy.
    Candidate copy = chosen->left.candidate;
    pre_binder_.begin(queued, chosen->agent->node_name(), placer.reserve(copy),
                      std::move(*preparation));
    return false;
  }

  launch_pod(queued, placer, *chosen);
  chooser.pod_placed();
  // The agent's offers to other roles share its count of pods, and need not pay for an executor
  // now.
  for (OpenOffer& other : chooser.offers_of(chosen->agent)) {
    if (&other == chosen) continue;
    other.left =
        candidates_.as_offered(*other.agent, !other.has_launched ? other.merged->second.resources
                                                                 : other.left.candidate.free);
  }
  return true;
}

void TaskLauncher::launch_pod(const QueuedPod& queued, const Placer& placer, OpenOffer& offer) {
  const Pod& pod = queued.pod();
  const Claim claim = placer.reserve(offer.left.candidate);
  StringMap annotations = placer.bind(claim);
  if (pod.bound() && !pod.meta.annotations.contains(contract::kTaskIdAnnotation)) {
    annotations.emplace(kPresetNodeAnnotation, "true");
  }
  if (!offer.agent->executor()) start_executor(offer);
  const mesos::Amounts size = claim.resources.total();
  TrackedTask& task = launch(
      {.id = contract::new_sized_task_id(pod.meta.uid, {size.cpu, size.memory}, context_.random()),
       .name = fmt::format("{}.{}.pod", pod.meta.name, pod.meta.ns),
       .resources = claim.resources},
      {.pod_uid = pod.meta.uid,
       .pod_namespace = pod.meta.ns,
       .pod_name = pod.meta.name,
       .ports = claim.ports,
       .annotations = std::move(annotations)},
      offer);
  task.queued_at = queued.since();
  ++activity_.launches;
}

void TaskLauncher::start_minion_if_wanted(OpenOffer& offer) {
  TrackedAgent& agent = *offer.agent;
  if (!agent.wants_minion() || offer.left.refusal) return;
  if (!agent.executor()) {
    start_executor(offer);
  } else {
    Candidate& left = offer.left.candidate;
    mesos::Resources taken =
        left.free.take(minion_task_size(), context_.settings().framework_roles);
    if (taken.total() != minion_task_size() || left.cpu_room < minion_task_size().cpu) return;
    launch_minion_task(std::move(taken), offer);
  }
  agent.minion_launches.not_before =
      context_.now() + agent.minion_launches.backoff.next(context_.random());
}

// The minion task comes first in the ACCEPT, so the executor's cgroup never has a limit.
void TaskLauncher::start_executor(OpenOffer& offer) {
  mesos::Resources own = offer.left.for_executor;
  mesos::Resources for_task = own.take(minion_task_size(), context_.settings().framework_roles);
  executors_.launched(*offer.agent, own);
  offer.pays_for_executor = true;
  launch_minion_task(std::move(for_task), offer);
}

void TaskLauncher::launch_minion_task(mesos::Resources resources, OpenOffer& offer) {
  agents_.set_wants_minion(*offer.agent, false);
  offer.agent->minion_launches.replacement_due = false;
  launch({.id = contract::new_minion_task_id(context_.random()),
          .name = "minion",
          .resources = std::move(resources)},
         {}, offer);
}

TrackedTask& TaskLauncher::launch(mesos::call::TaskInfo info, contract::Placement placement,
                                  OpenOffer& offer) {
  TrackedAgent& agent = *offer.agent;
  info.unlimited = agent.info().has_task_limits;
  placement.node_name = agent.node_name();
  placement.node_ip = agent.info().ip;
  placement.offer = offer.merged->second.ids.front();
  const contract::Defaults& defaults = context_.settings().defaults;
  placement.defaults = agent.info().has_task_limits ? defaults : defaults.without_task_limits();
  info.data = contract::encode_placement(placement);

  TrackedTask& task = tasks_.add_launched(info.id, agent.id(), std::move(placement));
  task.executor = agent.executor()->id;
  task.offers = offer.merged->second.ids;
  offer.merged->second.tasks.push_back(std::move(info));
  offer.has_launched = true;
  return task;
}

void TaskLauncher::accept(std::vector<OpenOffer>& opened, MergedOffers& offers) {
  // The ACCEPT that pays for a new executor must reach the master before those that share it.
  std::stable_partition(opened.begin(), opened.end(),
                        [](const OpenOffer& offer) { return offer.pays_for_executor; });
  for (OpenOffer& offer : opened) {
    if (offer.merged->second.tasks.empty()) continue;
    TrackedAgent& agent = *offer.agent;
    agent.last_offered = offer.left.candidate.free;
    // The master applies an ACCEPT's filter late, perhaps after a later REVIVE, which would then
    // have no effect. So the unused rest gets no filter here, and is declined when it comes back.
    context_.call(mesos::call::Accept{.agent = agent.id(),
                                      .offers = offer.merged->second.ids,
                                      .executor = *agent.executor(),
                                      .tasks = std::move(offer.merged->second.tasks),
                                      .refuse_for = 0s});
    offers.erase(offer.merged);
  }
}

}  // namespace minion::scheduler
