#include "scheduler/shell/scheduler.h"

#include <algorithm>

#include "common/base/strings.h"

namespace minion::scheduler {

Scheduler::Scheduler(Loop& loop, const Options& options, const kube::Config& config,
                     std::function<void(const Error&)> on_fatal)
    : loop_(loop),
      scheduler_name_(options.settings.scheduler_name),
      host_port_endpoints_(options.settings.host_port_endpoints),
      on_fatal_(std::move(on_fatal)),
      core_(options.settings, random_),
      timer_(loop),
      pod_client_(loop, config),
      node_client_(loop, config),
      endpoint_client_(loop, config),
      event_client_(loop, config),
      events_(event_client_, scheduler_name_, ""),
      store_(pod_client_, scheduler_name_),
      mesos_(loop, options.masters,
             {.name = options.framework_name,
              .user = options.mesos_user,
              .roles = options.settings.framework_roles,
              .failover_timeout = options.failover_timeout},
             store_,
             {.event =
                  [this](const mesos::SchedulerEvent& event) {
                    core_.mesos_event(event, Clock::now());
                    decide_soon();
                  },
              .surveyed =
                  [this](const Survey& survey) {
                    core_.surveyed(survey, Clock::now());
                    decide_soon();
                  },
              .lost = [this] { core_.mesos_lost(Clock::now()); }}),
      pod_writer_(pod_client_, {.bind_ended =
                                    [this](const mesos::TaskId& task, const Result<>& outcome) {
                                      core_.bind_ended(task, outcome, Clock::now());
                                      decide_soon();
                                    },
                                .pod_read =
                                    [this](const kube::Uid& uid, const PodPointer& fresh) {
                                      core_.pod_read(uid, fresh, Clock::now());
                                      decide_soon();
                                    }}),
      job_(loop, run()) {
  for (kube::Client* client : {&pod_client_, &node_client_, &endpoint_client_, &event_client_}) {
    client->limit_rate(options.kube_api_qps, options.kube_api_burst);
  }
}

std::vector<std::string> Scheduler::problems() const {
  std::vector<std::string> all = {pod_client_.connection().problem(), store_.problem(),
                                  mesos_.problem()};
  if (pods_) {
    all.insert(all.end(), {pods_->problem(), nodes_->problem(), namespaces_->problem(),
                           claims_->problem(), volumes_->problem()});
  }
  if (endpoints_) all.insert(all.end(), {endpoints_->problem(), node_keeper_->problem()});
  std::erase(all, "");
  std::sort(all.begin(), all.end());
  all.erase(std::unique(all.begin(), all.end()), all.end());
  return all;
}

Task<> Scheduler::run() {
  const auto stored = co_await store_.load();
  if (!stored) co_return on_fatal_(stored.error());
  const auto alone = co_await check_for_stock_scheduler();
  if (!alone) co_return on_fatal_(alone.error());
  watch_cluster();
  while (!pods_->synced() || !nodes_->synced() || !namespaces_->synced() || !claims_->synced() ||
         !volumes_->synced()) {
    co_await synced_.wait();
  }
  node_keeper_.emplace(node_client_, core_);
  endpoints_.emplace(endpoint_client_, events_, *pods_, host_port_endpoints_);
  const Error error = co_await mesos_.run(*stored);
  on_fatal_(error);
}

void Scheduler::watch_cluster() {
  const Callback on_synced = [this] { synced_.notify(); };
  const auto on_pod = [this](const PodPointer& before, const PodPointer& after) {
    core_.pod_changed(before, after, Clock::now());
    if (endpoints_) endpoints_->pod_changed(before, after);
    decide_soon();
  };
  const auto on_node = [this](const NodePointer& before, const NodePointer& after) {
    core_.node_changed(before, after, Clock::now());
    decide_soon();
  };
  const auto on_namespace = [this](const auto& before, const auto& after) {
    core_.namespace_changed((after ? after : before)->meta.name,
                            after ? std::optional(after->meta.labels) : std::nullopt, Clock::now());
    decide_soon();
  };
  const auto on_claim = [this](const ClaimPointer& before, const ClaimPointer& after) {
    core_.claim_changed(before, after, Clock::now());
    decide_soon();
  };
  const auto on_volume = [this](const VolumePointer& before, const VolumePointer& after) {
    core_.volume_changed(before, after, Clock::now());
    decide_soon();
  };
  const auto decode_namespace = [](JsonView json) { return Namespace{kube::decode_meta(json)}; };
  pods_.emplace(pod_client_, kube::Query{.path = "/api/v1/pods", .page_size = 500}, decode_pod,
                on_pod, on_synced);
  nodes_.emplace(pod_client_, kube::Query{.path = "/api/v1/nodes", .page_size = 500}, decode_node,
                 on_node, on_synced);
  namespaces_.emplace(pod_client_, kube::Query{.path = "/api/v1/namespaces", .page_size = 500},
                      decode_namespace, on_namespace, on_synced);
  claims_.emplace(pod_client_,
                  kube::Query{.path = "/api/v1/persistentvolumeclaims", .page_size = 500},
                  kube::decode_volume_claim, on_claim, on_synced);
  volumes_.emplace(pod_client_, kube::Query{.path = "/api/v1/persistentvolumes", .page_size = 500},
                   kube::decode_persistent_volume, on_volume, on_synced);
}

// Both would place the same pods, and the stock one knows nothing of Mesos's offers.
Task<Result<>> Scheduler::check_for_stock_scheduler() {
  if (scheduler_name_ != Settings().scheduler_name) co_return Result<>();
  const std::string path =
      kube::object_path("apis/coordination.k8s.io/v1", "leases", "kube-system", "kube-scheduler");
  const auto lease = co_await pod_client_.get(path);
  if (!lease) co_return Result<>();
  const JsonView spec = (*lease)["spec"];
  const auto renewed = parse_time(spec["renewTime"].text());
  if (spec["holderIdentity"].text().empty() || !renewed || *renewed + 30s < WallClock::now()) {
    co_return Result<>();
  }
  co_return fail(
      "a kube-scheduler ({}) already places the pods of {}; stop it and wait 30 s, or give this "
      "one another --scheduler-name and set that as the pods' schedulerName",
      printable(spec["holderIdentity"].text()), scheduler_name_);
}

// Events that arrive together are decided on together.
void Scheduler::decide_soon() {
  if (!std::exchange(decision_due_, true)) timer_.after(1ms, [this] { decide(); });
}

void Scheduler::decide() {
  decision_due_ = false;
  Decision decision = core_.decide(Clock::now());
  for (Action& each : decision.actions) {
    std::visit([this](auto& action) { perform(std::move(action)); }, each);
  }
  if (node_keeper_) node_keeper_->wake();
  if (decision.next != TimePoint::max()) {
    timer_.at(std::max(decision.next, Clock::now()), [this] { decide(); });
  }
}

void Scheduler::perform(action::Announce news) {
  const std::string line =
      fmt::format("{} {}: {}", to_lower(news.kind), news.subject.key(), news.message);
  // What is wrong with a pod is its owner's business, and no fault of the cluster's.
  if (news.warning && news.kind != "Pod") {
    log::warning("{}", line);
  } else {
    log::info("{}", line);
  }
  if (news.subject.uid.empty()) return;
  if (news.warning) events_.warning({news.kind, news.subject}, news.reason, news.message);
  if (!news.warning) events_.normal({news.kind, news.subject}, news.reason, news.message);
}

}  // namespace minion::scheduler
