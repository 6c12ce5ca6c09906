// Stays connected to Docker, and keeps the cache of containers in step with its events.
#include "executor/runtime/docker/docker.h"

#include <map>
#include <set>

#include "common/base/backoff.h"
#include "common/base/within.h"
#include "executor/runtime/docker/containers.h"
#include "executor/runtime/docker/diagnosis.h"
#include "executor/runtime/docker/host_containers.h"
#include "executor/runtime/docker/images.h"
#include "executor/runtime/docker/networks.h"
#include "executor/runtime/docker/sandboxes.h"
#include "executor/runtime/docker/storage.h"
#include "executor/runtime/docker/streams.h"

namespace minion::executor::docker {
namespace {

constexpr Duration kLongestFirstSweep = 30s;
constexpr Duration kBetweenLists = 10s;
constexpr Duration kBetweenSweeps = 5min;

class DockerRuntime final : public Runtime {
 public:
  DockerRuntime(Loop& loop, RuntimeOptions options, std::string socket, Owner owner,
                Handlers handlers)
      : loop_(loop),
        options_(std::move(options)),
        handlers_(std::move(handlers)),
        engine_(loop, std::move(socket), std::move(owner), options_.pod_max_pids,
                [this](const kube::Uid& pod) { announce_later(pod); }),
        announcement_(loop),
        connection_(loop, stay_connected()) {
    engine_.host.logs = options_.logs;
  }

  std::string_view name() const override { return "docker"; }
  std::string version() const override { return engine_.info.version; }
  const std::string& socket() const override { return engine_.client.socket(); }
  State state() const override { return engine_.state; }
  std::string problem() const override { return engine_.warning.problem(); }
  std::string log_problem() const override { return engine_.logs.problem(); }
  contract::RuntimeReport report() const override;

  const ContainerIndex& observed() const override { return engine_.cache.index(); }
  bool in_doubt(const kube::Uid& pod) const override { return engine_.cache.in_doubt(pod); }
  Location locate(const ContainerId& running) const override {
    const ContainerRecord* record = engine_.cache.find(running);
    if (record == nullptr) return {};
    return {record->pid, engine_.containment.cgroup_of(*record), record->network_namespace,
            record->placement.pod};
  }
  std::optional<ResourceUsage> usage(const kube::Uid& pod) const override {
    return engine_.containment.usage(pod);
  }
  std::optional<ResourceUsage> total_usage() const override {
    return engine_.containment.usage(engine_.host.cgroup_plan.cgroup);
  }

  Sandboxes& sandboxes() override { return sandboxes_; }
  Containers& containers() override { return containers_; }
  Images& images() override { return images_; }
  Storage& storage() override { return storage_; }
  Streams& streams() override { return streams_; }

 private:
  const Instance& instance() const { return engine_.host.owner.instance; }
  HostFacts host_facts() const {
    return inspect_host(options_, socket(), instance().root_dir, instance().mesos_container_id);
  }

  Task<> stay_connected();
  Task<> connect_and_follow();
  Result<> plan_cgroups();
  Task<Result<>> follow();
  Task<Result<>> sweep_host();
  Task<> sweep_now_and_then();
  Task<> read_events(api::Events events);
  Task<> refresh_after_event(ContainerId id);
  void lose_docker(const Error& cause);

  void enter(State state, std::string_view problem);
  void announce_later(const kube::Uid& pod);
  void announce();

  Loop& loop_;
  RuntimeOptions options_;
  Handlers handlers_;
  Engine engine_;
  ImageAccounts image_accounts_{engine_.client, engine_.host.owner};
  DockerSandboxes sandboxes_{engine_};
  DockerContainers containers_{engine_, image_accounts_};
  DockerImages images_{engine_.client};
  DockerStorage storage_{engine_};
  DockerStreams streams_{
      engine_.client, [this](const ContainerId& id, pid_t pid) { return engine_.holds(id, pid); }};
  DockerHostContainers host_containers_{engine_};

  bool state_changed_ = false;
  std::set<kube::Uid> changed_pods_;
  Timer announcement_;

  contract::ConnectionState connection_state_ = contract::ConnectionState::kConnecting;
  Backoff backoff_{100ms, 5s};
  bool swept_ = false;
  bool sweep_unfinished_ = false;
  std::optional<Error> end_of_events_;
  Wakeup list_again_;
  std::map<ContainerId, Job> refreshes_;
  Job connection_;
};

contract::RuntimeReport DockerRuntime::report() const {
  contract::CgroupReport cgroup = engine_.containment.report(engine_.host.cgroup_plan);
  cgroup.driver = engine_.info.cgroup_driver;
  return {{connection_state_, options_.endpoint, state() == State::kUnavailable ? problem() : ""},
          cgroup};
}

Task<> DockerRuntime::stay_connected() {
  Random random = loop_.make_random();
  for (;;) {
    co_await connect_and_follow();
    co_await sleep(loop_, backoff_.next(random));
  }
}

Task<> DockerRuntime::connect_and_follow() {
  // An agent without isolation is unfit whether or not its Docker answers.
  const auto cgroup = choose_cgroup(options_, host_facts());
  if (!cgroup) co_return enter(State::kUnfit, cgroup.error().message);

  const auto info = co_await engine_.client.connect();
  if (!info) co_return lose_docker(info.error());
  engine_.info = *info;
  connection_state_ = contract::ConnectionState::kConnected;
  // This is done on each connection, since Docker may come back with another cgroup driver.
  if (const auto planned = plan_cgroups(); !planned) {
    co_return enter(State::kUnfit, planned.error().message);
  }
  const auto ended = co_await follow();
  lose_docker(ended.error());
}

Result<> DockerRuntime::plan_cgroups() {
  const HostFacts facts = host_facts();
  const api::Info& info = engine_.info;
  const auto plan = choose_cgroup_plan(options_, facts, choose_method(facts, info));
  if (!plan) return fail(plan.error());
  if (const auto made = engine_.containment.establish(*plan); !made) {
    return fail("pods cannot be contained: {}; {}, or pass --contain-pod-resources=false",
                made.error().message,
                instance().under_mesos() ? "mend that" : "choose another --cgroup-root");
  }
  HostSettings& host = engine_.host;
  if (!swept_ || *plan != host.cgroup_plan) {
    log::info("Docker {} has the {} cgroup driver; {}", info.version, info.cgroup_driver,
              describe(*plan));
  }
  host.cgroup_plan = *plan;
  host.sees_processes = facts.sees_runtime_processes;
  if (plan->contained()) host.owner.cgroup = plan->cgroup;
  if (facts.layout) host.cgroup_version = facts.layout->version;
  return {};
}

// Ends only with a failure.
Task<Result<>> DockerRuntime::follow() {
  if (!swept_) {
    // What a dead minion left must not keep a live one from its pods, so a slow sweep is left for
    // later.
    auto sweeping = within(loop_, kLongestFirstSweep, sweep_host());
    const auto swept = co_await sweeping;
    if (swept && !*swept) co_return *swept;
    sweep_unfinished_ = !swept;
    auto clearing = within(loop_, kLongestFirstSweep, image_accounts_.remove_leftovers());
    co_await clearing;
    swept_ = true;
  }
  // It subscribes to the events before it lists, so that nothing can happen unseen in between.
  const std::vector<std::string> actions{"create", "start", "exec_start", "oom", "die", "destroy"};
  auto events = co_await engine_.client.events(select_instance(instance()), actions);
  if (!events) co_return fail(events.error());
  end_of_events_.reset();
  const Job reader(loop_, read_events(std::move(*events)));
  const Job sweeper(loop_, sweep_now_and_then());

  ContainerCache& cache = engine_.cache;
  for (auto depth = ContainerCache::Depth::kEverything; !end_of_events_;
       depth = ContainerCache::Depth::kDifferences) {
    const auto listed = co_await cache.synchronise(depth);
    if (!listed) co_return listed;
    engine_.containment.keep_only(
        [&](const ContainerId& id) { return cache.find(id) != nullptr || cache.in_doubt(id); });
    engine_.containment.move_exec_processes();
    engine_.logs.start();
    enter(State::kReady, "");
    co_await list_again_.wait_at_most(loop_, kBetweenLists);
    if (!end_of_events_) backoff_.reset();
  }
  co_return fail(*end_of_events_);
}

Task<Result<>> DockerRuntime::sweep_host() {
  const Result<> swept = co_await sweep(loop_, host_containers_, engine_.containment.tree(),
                                        instance(), options_.logs);
  if (!swept) co_return swept;
  const Result<> removed = co_await remove_unused_routed_network(engine_.client);
  if (!removed) log::warning("clearing up Docker's networks: {}", removed.error().message);
  co_return swept;
}

// A neighbour may have been dying when this minion started, and no other may start for weeks.
Task<> DockerRuntime::sweep_now_and_then() {
  for (;;) {
    if (!std::exchange(sweep_unfinished_, false)) co_await sleep(loop_, kBetweenSweeps);
    const auto swept = co_await sweep_host();
    if (!swept) list_again_.notify();
  }
}

Task<> DockerRuntime::read_events(api::Events events) {
  for (;;) {
    const auto event = co_await events.next();
    if (!event) {
      end_of_events_ = event.error();
      co_return list_again_.notify();
    }
    if (event->action == "exec_start") {
      engine_.containment.expect_exec();
      continue;
    }
    const ContainerId id(event->container_id);
    // On cgroup v2 this may come after the container's end, too late for Docker's own record.
    if (event->action == "oom") engine_.containment.saw_oom_kill(id);
    // Each container has a job of its own, since Docker does not answer about one that it is busy
    // with.
    refreshes_[id] = Job(loop_, refresh_after_event(id));
  }
}

Task<> DockerRuntime::refresh_after_event(ContainerId id) {
  const auto refreshed = co_await engine_.cache.refresh(id);
  if (!refreshed) list_again_.notify();
  refreshes_.erase(id);
}

void DockerRuntime::lose_docker(const Error& cause) {
  connection_state_ = contract::ConnectionState::kUnavailable;
  enter(State::kUnavailable, describe_outage(options_, cause));
}

void DockerRuntime::enter(State state, std::string_view problem) {
  if (state != engine_.state || problem != engine_.warning.problem()) {
    state_changed_ = true;
    announcement_.after(0s, [this] { announce(); });
  }
  engine_.state = state;
  problem.empty() ? engine_.warning.clear() : engine_.warning.report(problem);
}

void DockerRuntime::announce_later(const kube::Uid& pod) {
  changed_pods_.insert(pod);
  if (!announcement_.pending()) announcement_.after(0s, [this] { announce(); });
}

// This runs from the loop, so that a handler may call the runtime, or cancel the job that caused
// the change.
void DockerRuntime::announce() {
  if (std::exchange(state_changed_, false)) handlers_.state_changed();
  if (state() != State::kReady) return;
  for (const kube::Uid& pod : std::exchange(changed_pods_, {})) handlers_.containers_changed(pod);
}

}  // namespace

Result<std::unique_ptr<Runtime>> open_runtime(Loop& loop, RuntimeOptions options, Owner owner,
                                              Runtime::Handlers handlers) {
  auto socket = api::socket_path(options.endpoint);
  if (!socket) return fail(socket.error(), "--docker-endpoint");
  return std::make_unique<DockerRuntime>(loop, std::move(options), std::move(*socket),
                                         std::move(owner), std::move(handlers));
}

}  // namespace minion::executor::docker
