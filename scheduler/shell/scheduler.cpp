#include "scheduler/shell/scheduler.h"

#include <algorithm>

#include "common/base/strings.h"
#include "scheduler/model/trim.h"
#include "scheduler/shell/stock_scheduler.h"

namespace minion::scheduler {
namespace {

// Bindings are written many at once and events one by one, so a large deploy leaves a backlog.
constexpr std::size_t kMostUnsentEvents = 10'000;

}  // namespace

Scheduler::Scheduler(Loop& loop, const Options& options, const kube::Config& config,
                     ServingInfo serving, std::function<void(const Error&)> on_fatal)
    : loop_(loop),
      scheduler_name_(options.settings.scheduler_name),
      serving_(std::move(serving)),
      executor_(options.settings.executor.id),
      on_fatal_(std::move(on_fatal)),
      core_(options.settings, random_),
      timer_(loop),
      pod_client_(loop, config),
      node_client_(loop, config),
      endpoint_client_(loop, config),
      event_client_(loop, config),
      certificate_client_(loop, config),
      lease_client_(loop, config),
      policy_client_(loop, config),
      events_(event_client_, scheduler_name_, "", kMostUnsentEvents),
      store_(pod_client_, scheduler_name_),
      mesos_(loop, options.masters,
             {.name = options.framework_name,
              .user = options.mesos_user,
              .principal = options.masters.credentials.principal,
              .roles = options.settings.framework_roles,
              .failover_timeout = options.failover_timeout,
              .webui_url = options.framework_weburi.empty() ? options.url_at(serving_.address) + "/"
                                                            : options.framework_weburi},
             store_,
             {.event = [this](const mesos::SchedulerEvent& event) { handle_event(event); },
              .master_polled =
                  [this](const MasterState& state) {
                    core_.master_polled(state, Clock::now());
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
                                    },
                                .eviction_ended =
                                    [this](const action::Evict& eviction, const Result<>& outcome) {
                                      core_.eviction_ended(eviction, outcome, Clock::now());
                                      decide_soon();
                                    },
                                .patch_ended =
                                    [this](const action::Patch& patch, const Result<>& outcome) {
                                      core_.patch_ended(patch, outcome, Clock::now());
                                      decide_soon();
                                    }}),
      job_(loop, run()) {
  for (kube::Client* client :
       {&pod_client_, &node_client_, &endpoint_client_, &event_client_, &certificate_client_}) {
    client->limit_rate(options.kube_api_qps, options.kube_api_burst);
  }
  if (options.settings.issues_certificates) {
    issuer_.emplace(certificate_client_, options, core_,
                    [this](Action action) { act(std::move(action)); });
  }
}

std::vector<std::string> Scheduler::problems() const {
  std::vector<std::string> all = {pod_client_.connection().problem(), store_.problem(),
                                  may_lead_ ? mesos_.problem() : ""};
  if (pods_) {
    all.insert(all.end(), {pods_->problem(), nodes_->problem(), namespaces_->problem(),
                           claims_->problem(), volumes_->problem(), classes_->problem(),
                           csi_nodes_->problem(), csi_drivers_->problem(), capacities_->problem(),
                           attachments_->problem(), budgets_->problem(), services_->problem()});
  }
  if (leading_) {
    all.insert(all.end(), {endpoints_->problem(), node_writer_->problem(),
                           lease_renewer_->problem(), leader_lease_->problem()});
    std::ranges::copy(policies_->problems(), std::back_inserter(all));
    std::ranges::copy(core_.network_problems(), std::back_inserter(all));
  }
  std::erase(all, "");
  std::sort(all.begin(), all.end());
  all.erase(std::unique(all.begin(), all.end()), all.end());
  return all;
}

void Scheduler::lead() {
  may_lead_ = true;
  progress_.notify();
}

void Scheduler::reconcile() {
  core_.reconcile_soon(Clock::now());
  decide_soon();
}

void Scheduler::add_to(Metrics& metrics, bool names_namespaces) const {
  report().add_to(metrics, names_namespaces);
  if (issuer_) issuer_->add_to(metrics);
}

Task<> Scheduler::run() {
  auto stored = co_await store_.load();
  if (!stored) co_return on_fatal_(stored.error());
  const auto alone = co_await check_for_stock_scheduler(pod_client_, scheduler_name_);
  if (!alone) co_return on_fatal_(alone.error());
  watch_cluster();
  while (unsynced_ > 0 || !may_lead_) co_await progress_.wait();
  // Another replica may have led meanwhile.
  stored = co_await store_.load();
  if (!stored) co_return on_fatal_(stored.error());
  leading_ = true;
  for (const Callback& replay : replays_) replay();
  leader_lease_.emplace(node_client_, scheduler_name_, [this] {
    return Leader{serving_.address, core_.is_informed() ? executor_ : mesos::ExecutorId(),
                  serving_.certificates.certificate_pem()};
  });
  node_writer_.emplace(node_client_, core_);
  lease_renewer_.emplace(lease_client_, core_);
  endpoints_.emplace(endpoint_client_, events_, core_, *pods_, *services_, [this] {
    core_.resume_mixed_networks(Clock::now());
    decide_soon();
  });
  policies_.emplace(policy_client_, events_, *pods_, *nodes_);
  for (const auto& [name, each] : namespaces_->objects()) {
    policies_->namespace_changed(name, each->meta.labels);
  }
  const Error error = co_await mesos_.run(*stored);
  on_fatal_(error);
}

// `changed` is called as a member of the core would be.
template <class T, class Changed>
void Scheduler::watch(std::optional<kube::Informer<T>>& informer, std::string path,
                      T (*decode)(JsonView), Changed changed) {
  ++unsynced_;
  replays_.emplace_back([this, &informer, changed] {
    for (const auto& [key, object] : informer->objects()) {
      std::invoke(changed, core_, std::shared_ptr<const T>(), object, Clock::now());
    }
  });
  informer.emplace(
      pod_client_, kube::Query{.path = std::move(path), .page_size = 500}, trimming(decode),
      [this, changed](const auto& before, const auto& after) {
        if (!leading_) return;
        std::invoke(changed, core_, before, after, Clock::now());
        decide_soon();
      },
      [this] {
        --unsynced_;
        progress_.notify();
      });
}

void Scheduler::watch_storage() {
  const auto follow = [this]<class T>(std::optional<kube::Informer<T>>& informer, std::string path,
                                      T (*decode)(JsonView)) {
    watch(informer, std::move(path), decode, &Core::storage_changed<T>);
  };
  const std::string group = "/apis/storage.k8s.io/v1/";
  follow(claims_, "/api/v1/persistentvolumeclaims", decode_storage_claim);
  follow(volumes_, "/api/v1/persistentvolumes", decode_storage_volume);
  follow(classes_, group + "storageclasses", decode_storage_class);
  follow(csi_nodes_, group + "csinodes", decode_csi_node);
  follow(csi_drivers_, group + "csidrivers", decode_csi_driver);
  follow(capacities_, group + "csistoragecapacities", decode_storage_capacity);
  follow(attachments_, group + "volumeattachments", decode_volume_attachment);
}

void Scheduler::watch_cluster() {
  watch(nodes_, "/api/v1/nodes", decode_node,
        [this](Core& core, const NodePointer& before, const NodePointer& after, TimePoint now) {
          core.node_changed(before, after, now);
          if (endpoints_) endpoints_->node_changed(before, after);
          if (policies_) policies_->changed(before, after);
        });
  watch(pods_, "/api/v1/pods", decode_pod,
        [this](Core& core, const PodPointer& before, const PodPointer& after, TimePoint now) {
          core.pod_changed(before, after, now);
          if (endpoints_) endpoints_->pod_changed(before, after);
          if (policies_) policies_->changed(before, after);
        });
  watch(
      namespaces_, "/api/v1/namespaces",
      +[](JsonView json) { return Namespace{kube::decode_meta(json)}; },
      [this](Core& core, const auto& before, const auto& after, TimePoint now) {
        const std::string& name = (after ? after : before)->meta.name;
        const auto labels = after ? std::optional(after->meta.labels) : std::nullopt;
        core.namespace_changed(name, labels, now);
        if (policies_) policies_->namespace_changed(name, labels);
      });
  watch_storage();
  watch(budgets_, "/apis/policy/v1/poddisruptionbudgets", decode_budget, &Core::budget_changed);
  watch(services_, "/api/v1/services", decode_service,
        [this](Core& core, const auto& before, const auto& after, TimePoint now) {
          core.service_changed(before, after, now);
          if (endpoints_) endpoints_->service_changed(before, after);
        });
}

// Events that arrive together are decided on together.
void Scheduler::decide_soon() {
  if (std::exchange(decision_due_, true)) return;
  timer_.at(std::max(Clock::now() + 1ms, next_decision_not_before_), [this] { decide(); });
}

void Scheduler::decide() {
  decision_due_ = false;
  const TimePoint begun = Clock::now();
  Decision decision = core_.decide(begun);
  // Each new Node makes the core walk all agents. The next decision waits as long as this one took,
  // so that registering thousands of Nodes leaves half of the loop's time to the Leases and the
  // probes.
  next_decision_not_before_ = Clock::now() + (Clock::now() - begun);
  for (Action& each : decision.actions) act(std::move(each));
  if (node_writer_) node_writer_->wake();
  if (endpoints_) endpoints_->follow_core();
  if (decision.next != TimePoint::max()) {
    timer_.at(std::max(decision.next, next_decision_not_before_), [this] { decide(); });
  }
}

void Scheduler::handle_event(const mesos::SchedulerEvent& event) {
  if (const auto* message = std::get_if<mesos::event::Message>(&event)) {
    if (core_.usage_reported(*message, Clock::now())) {
      // Every executor reports once a minute, and most reports call for no decision.
      if (core_.usage().has_open_requests(message->agent)) decide_soon();
    } else if (core_.revision_reported(*message, Clock::now())) {
      decide_soon();
    } else if (issuer_) {
      issuer_->handle_message(*message);
    }
    return;
  }
  // TASK_RUNNING is not logged when it answers a reconciliation, and so has no uuid. That would
  // list every task each time.
  if (const auto* update = std::get_if<mesos::event::Update>(&event)) {
    const mesos::TaskStatus& status = update->status;
    if (!status.uuid.empty() || status.state != mesos::TaskState::kRunning) {
      log::info("task {}: {}{}{}", status.task, to_string(status.state),
                status.message.empty() ? "" : ": ", status.message);
    }
  }
  core_.mesos_event(event, Clock::now());
  decide_soon();
}

void Scheduler::act(Action action) {
  std::visit([this](auto& each) { perform(std::move(each)); }, action);
}

void Scheduler::perform(mesos::SchedulerCall call) {
  if (const auto* accept = std::get_if<mesos::call::Accept>(&call)) {
    for (const auto& task : accept->tasks) {
      log::info("task {}: launching {} on the agent {}", task.id, task.name, accept->agent);
    }
  }
  mesos_.send(std::move(call));
}

void Scheduler::perform(action::RecordEvent event) {
  const std::string uid = event.kind == "Pod" ? fmt::format(" ({})", event.subject.uid) : "";
  const std::string line =
      fmt::format("{} {}{}: {}", to_lower(event.kind), event.subject.key(), uid, event.message);
  // A warning about a pod concerns its owner and not the operator, so it is logged as information.
  if (event.warning && event.kind != "Pod") {
    log::warning("{}", line);
  } else {
    log::info("{}", line);
  }
  if (event.subject.uid.empty()) return;
  if (event.warning) events_.warning({event.kind, event.subject}, event.reason, event.message);
  if (!event.warning) events_.normal({event.kind, event.subject}, event.reason, event.message);
}

}  // namespace minion::scheduler
