#include "run.h"

#include "common/base/log.h"
#include "host.h"
#include "promises.h"
#include "releases.h"
#include "scheduler/model/names.h"
#include "scheduler_process.h"
#include "workload.h"

namespace minion::simulation {
namespace {

constexpr Duration kTimeOfFaults = 2min;
constexpr Duration kLongestFault = 2min;
constexpr Duration kTimeToRecover = 20min;

class Run {
 public:
  Run(std::uint64_t seed, const std::string& directory, Counts& counts, std::string* trace)
      : world_(seed, counts, trace) {
    log::set_level(trace != nullptr ? log::Level::kInfo : log::Level::kError);
    log::set_sink(
        [this](log::Level /*level*/, std::string_view text) { world_.note("  {}", text); });
    for (const char* name : {"a", "b", "c"})
      hosts_.push_back(std::make_unique<Host>(cluster_, name, directory + "/" + name));
    settings_.idle_executor_timeout = world_.one_in(2) ? 10s : 20min;
    settings_.lost_agent_timeout = world_.one_in(4) ? 10min : 40s;
    settings_.bound_pod_timeout = 90s;
    settings_.host_port_endpoints = true;
    start_scheduler();
    act();
    disturb();
    taint_silent_nodes();
  }

  ~Run() { log::set_sink(nullptr); }

  std::optional<std::string> finish() {
    run_until(faults_end_);
    world_.end_faults();
    run_until(last_fault_ends_);
    settle();
    if (releases_.has_changed()) roll_all();
    return world_.violation();
  }

 private:
  void settle() {
    const TimePoint deadline = world_.now() + kTimeToRecover;
    while (!world_.violation() && (promises_.find_unsettled() || !workload_.is_idle())) {
      if (world_.now() > deadline) {
        world_.expect(false, "in the end, {}",
                      promises_.find_unsettled().value_or("pods come and go"));
      }
      run_until(world_.now() + 5s);
    }
  }

  // Once the faults have ended, only a full agent can keep a roll from succeeding.
  void roll_all() {
    for (const auto& host : hosts_) ask_to_retire(*host, scheduler::kRetireByForce);
    settle();
    for (const auto& host : hosts_) {
      const NodePointer node = api_.nodes.find(host->name);
      if (!node || !host->supervisor()) continue;
      const std::string upgrade = node->meta.annotation(scheduler::kUpgradeAnnotation);
      world_.expect(host->supervisor()->revision() == releases_.current().id.str() ||
                        upgrade.find("Mesos has not offered") != std::string::npos,
                    "host {} is outdated after a roll: {}", host->name, upgrade);
    }
  }

  void run_until(TimePoint end) {
    for (int steps = 0; world_.now() < end && !world_.violation(); ++steps) {
      world_.expect(steps < 1'000'000, "something never rests");
      world_.step();
      promises_.check();
    }
  }

  void start_scheduler() {
    settings_.executor = releases_.current();
    settings_.pod_network = releases_.pod_network();
    releases_.reachable = true;
    scheduler_.emplace(cluster_, settings_);
  }

  void act() {
    if (world_.now() >= faults_end_) return;
    workload_.act();
    world_.after(world_.between(0s, 8s), [this] { act(); });
  }

  // Half of the faults come close on another's heels, or on a change to the pods.
  void disturb() {
    if (world_.now() >= faults_end_) return;
    const auto first = static_cast<std::uint64_t>(Fault::kExpiredWatch);
    const auto fault =
        static_cast<Fault>(first + world_.random().below(kFaultNames.size() - first));
    if (world_.strikes(fault, 1)) inflict(fault, *world_.pick(hosts_));
    if (world_.one_in(4)) workload_.act();
    world_.after(world_.between(0s, world_.one_in(2) ? 500ms : 6s), [this] { disturb(); });
  }

  Duration outage() {
    const Duration time = world_.between(0s, world_.one_in(6) ? kLongestFault : 8s);
    last_fault_ends_ = std::max(last_fault_ends_, world_.now() + time + 1ms);
    return time;
  }

  void inflict(Fault fault, Host& host) {
    switch (fault) {
      case Fault::kExpiredWatch: return expire_a_watch(host);
      case Fault::kRescindedOffer: return master_.rescind_an_offer();
      case Fault::kLostSubscription: return master_.drop_subscriber();
      case Fault::kSchedulerCrash: return restart_scheduler();
      case Fault::kMasterRestart: return restart_master();
      case Fault::kApiServerRestart: return restart_api_server();
      case Fault::kUpgrade: return upgrade(host);
      default: break;
    }
    world_.note("       on {}", host.name);
    switch (fault) {
      case Fault::kAgentRestart: return host.restart_agent(outage());
      case Fault::kExecutorCrash: return host.crash_executor();
      case Fault::kMinionCrash: return host.crash_minion();
      case Fault::kEngineHang: return host.engine.hang(outage());
      case Fault::kEngineRestart: return host.engine.restart(outage());
      case Fault::kContainerCrash: return host.engine.crash_a_container();
      case Fault::kPartition: return host.cut_off(outage(), false);
      case Fault::kPartitionFromMaster: return host.cut_off(outage(), true);
      case Fault::kHostCrash:
        return host.crash(outage(), world_.one_in(8)   ? Host::Return::kNever
                                    : world_.one_in(3) ? Host::Return::kWithNewId
                                                       : Host::Return::kAsItWas);
      default: return ask_to_retire(host, scheduler::kRetireIfIdle);
    }
  }

  void expire_a_watch(Host& host) {
    if (world_.one_in(3)) return api_.expire_a_watch();
    host.expire_watch("pods");
    if (world_.one_in(2)) host.expire_watch("nodes");
  }

  void restart_scheduler() {
    if (!scheduler_) return;
    scheduler_.reset();
    releases_.reachable = false;
    for (const auto& host : hosts_) {
      if (!api_.nodes.find(host->name)) promises_.allow_leftovers(*host);
    }
    world_.after(outage(), [this] { start_scheduler(); });
  }

  void restart_master() {
    if (!master_.up()) return;
    master_.crash();
    world_.after(outage(), [this] { master_.start(); });
  }

  void restart_api_server() {
    if (!std::exchange(api_.up, false)) return;
    world_.after(outage(), [this] { api_.up = true; });
  }

  void upgrade(const Host& host) {
    if (releases_.has_changed() && !world_.one_in(3)) {
      return ask_to_retire(
          host, world_.one_in(6) ? scheduler::kRetireByForcedEviction : scheduler::kRetireByForce);
    }
    releases_.publish_next();
    allow_evictions_if_needed();
    restart_scheduler();
    // An operator often rolls as soon as the scheduler has been restarted.
    if (world_.one_in(2)) ask_to_retire(host, scheduler::kRetireByForce);
  }

  void allow_evictions_if_needed() {
    if (releases_.are_compatible()) return;
    for (const std::string& name : rolled_) promises_.allow_evictions(name);
  }

  void ask_to_retire(const Host& host, std::string_view condition) {
    const NodePointer present = api_.nodes.find(host.name);
    if (!present || !api_.up) return;
    world_.note("api: node {} is to be retired if {}", host.name, condition);
    if (scheduler::asks_for_eviction(condition)) promises_.allow_evictions(host.name);
    if (scheduler::asks_for_upgrade(condition)) rolled_.insert(host.name);
    allow_evictions_if_needed();
    Node node = *present;
    node.meta.annotations[std::string(scheduler::kRetireAnnotation)] = condition;
    // It comes from a roll that is killed before it renews it.
    if (world_.strikes(Fault::kAbandonedRoll, 3)) {
      node.meta.annotations[std::string(scheduler::kRetireRenewedAnnotation)] =
          releases_.current().id.str() + " once";
    }
    api_.nodes.put(std::move(node));
  }

  // The controller manager does this when a Lease expires. Leases are not modelled, so only a Node
  // that is left to a phantom executor counts as silent.
  void taint_silent_nodes() {
    world_.after(40s, [this] { taint_silent_nodes(); });
    const std::string key = "node.kubernetes.io/unreachable";
    for (const auto& host : hosts_) {
      const NodePointer present = api_.nodes.find(host->name);
      const Master::AgentView* view = find_in(master_.agents(), host->agent().id());
      if (!present || !api_.up) continue;
      const bool silent = view != nullptr && !view->executor && !view->phantoms.empty() &&
                          present->meta.annotations.contains(contract::kExecutorIdAnnotation);
      if (silent == present->has_taint(key)) continue;
      world_.note("api: node {} is {}", host->name, silent ? "silent" : "heard again");
      Node node = *present;
      std::erase_if(node.taints, [&](const scheduler::Taint& taint) { return taint.key == key; });
      if (silent) node.taints.push_back({.key = key, .effect = "NoSchedule"});
      api_.nodes.put(std::move(node));
    }
  }

  World world_;
  ApiServer api_{world_};
  Releases releases_{world_};
  Cluster cluster_{world_, api_, master_, promises_, releases_, hosts_};
  Master master_{cluster_};
  Promises promises_{cluster_};
  std::vector<std::unique_ptr<Host>> hosts_;
  Workload workload_{cluster_};
  scheduler::Settings settings_;
  std::set<std::string> rolled_;
  std::optional<SchedulerProcess> scheduler_;
  TimePoint faults_end_ = world_.now() + kTimeOfFaults;
  TimePoint last_fault_ends_;
};

}  // namespace

std::optional<std::string> simulate(std::uint64_t seed, const std::string& directory,
                                    Counts& counts, std::string* trace) {
  return Run(seed, directory, counts, trace).finish();
}

}  // namespace minion::simulation
