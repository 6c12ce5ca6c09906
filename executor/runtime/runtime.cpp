#include "executor/runtime/runtime.h"

#include <sys/statvfs.h>

#include <map>
#include <set>

#include "cgroups/usage.h"
#include "common/base/backoff.h"
#include "common/base/log.h"
#include "common/base/strings.h"
#include "common/base/within.h"
#include "common/docker/image_names.h"
#include "common/docker/streams.h"
#include "executor/runtime/cache.h"
#include "executor/runtime/containment.h"
#include "executor/runtime/exec_processes.h"
#include "executor/runtime/image_groups.h"
#include "executor/runtime/infra_image.h"
#include "executor/runtime/instance_lock.h"
#include "executor/runtime/sweep.h"

namespace minion::executor {
namespace {

constexpr Duration kLongestFirstSweep = 30s;
constexpr Duration kBetweenLists = 10s;
constexpr Duration kBetweenSweeps = 5min;
// The kernel holds on to an OOM kill's victim, and so to its cgroup, for two seconds.
constexpr Duration kOomVictimHeld = 3s;
constexpr Duration kLongestGrace = 365 * 24h;

// Docker fails to start a container whose score the host does not let it lower. The executor's own
// is proof of what the host allows, and no pod should outlast the executor anyway.
int least_oom_score_adj() {
  const std::string own = read_file("/proc/self/oom_score_adj").value_or("");
  return std::min(0, static_cast<int>(parse_integer(trim(own)).value_or(0)));
}

class DockerRuntime final : public Runtime {
 public:
  DockerRuntime(Loop& loop, RuntimeOptions options, std::string socket, Owner owner, Fd lock,
                Handlers handlers)
      : loop_(loop),
        options_(std::move(options)),
        handlers_(std::move(handlers)),
        lock_(std::move(lock)),
        site_{.owner = std::move(owner), .least_oom_score_adj = least_oom_score_adj()},
        docker_(loop, std::move(socket)),
        infra_image_(loop, docker_),
        containment_(loop, instance()),
        cache_(docker_, instance(),
               {.inspected = [this](Record& record) { containment_.observe(record); },
                .removed = [this](const Record& record) { forget(record); },
                .changed = [this](const kube::Uid& pod) { announce_later(pod); }}),
        announcement_(loop),
        keeper_(loop, stay_connected()) {}

  const Instance& instance() const override { return site_.owner.instance; }
  const std::string& socket() const override { return docker_.socket(); }
  State state() const override { return state_; }
  std::string problem() const override { return trouble_.problem(); }
  std::string version() const override { return "docker://" + info_.version; }
  contract::RuntimeReport report() const override;
  std::vector<kube::Uid> pods() const override { return cache_.pods(); }
  std::vector<Container> containers(const kube::Uid& pod) const override {
    return cache_.containers(pod);
  }
  Location locate(const ContainerId& running) const override {
    const Record* record = cache_.find(running);
    return record != nullptr ? Location{record->pid, containment_.cgroup_of(*record)} : Location();
  }
  docker::Streams streams() override { return docker::Streams(docker_); }
  bool in_doubt(const kube::Uid& pod) const override { return cache_.in_doubt(pod); }

  Task<Result<std::optional<Image>>> find_image(std::string name) override;
  Task<Result<>> pull_image(std::string name, docker::Credential credential) override {
    return docker_.pull_image(std::move(name), std::move(credential));
  }
  Task<Result<ContainerId>> create(ContainerPlan plan) override;
  Task<Result<>> start(ContainerId id) override;
  Task<Result<>> stop(ContainerId id, Duration grace) override;
  Task<Result<>> remove(ContainerId id) override;
  Task<Result<CommandEnd>> run(ContainerId id, std::vector<std::string> command,
                               Duration timeout) override;
  Task<Result<std::string>> log_tail(ContainerId id, bool tty, int lines,
                                     std::size_t bytes) override {
    docker::Streams streams(docker_);
    co_return co_await streams.log_tail(id.str(), tty, lines, bytes);
  }

 private:
  Task<> stay_connected();
  Task<> connect_and_follow();
  Result<> place_containers();
  Task<Result<>> follow();
  Task<> sweep_now_and_then();
  Task<> read_events(docker::Events events);
  Task<> refresh_after_event(ContainerId id);
  void lose_docker(const Error& cause);

  void enter(State state, std::string_view problem);
  void announce_later(const kube::Uid& pod);
  void announce();
  void forget(const Record& record);

  Result<> deduct_shared_memory(ContainerPlan& plan) const;
  Task<Result<docker::ContainerConfig>> configure(ContainerPlan plan);
  Task<Result<>> then_refresh(ContainerId id, Result<> outcome);
  void kill_if_out_of_reach(const ContainerId& id) const;
  Task<> outwait_oom_victims(ContainerId id);

  Loop& loop_;
  RuntimeOptions options_;
  Handlers handlers_;
  Fd lock_;
  Site site_;
  docker::Client docker_;
  docker::Info info_;
  InfraImage infra_image_;
  ImageGroups image_groups_{docker_, site_.owner};
  Containment containment_;
  ContainerCache cache_;

  State state_ = State::kStarting;
  contract::ConnectionState docker_state_ = contract::ConnectionState::kConnecting;
  log::Trouble trouble_{"running containers"};
  Backoff backoff_{100ms, 5s};
  bool swept_ = false;
  TimePoint last_oom_;

  bool state_changed_ = false;
  std::set<kube::Uid> changed_pods_;
  Timer announcement_;

  std::optional<Error> end_of_events_;
  Wakeup look_again_;
  std::map<ContainerId, Job> refreshes_;
  Job keeper_;
};

Task<> DockerRuntime::stay_connected() {
  Random random = Random::from_entropy();
  for (;;) {
    co_await connect_and_follow();
    co_await sleep(loop_, backoff_.next(random));
  }
}

Task<> DockerRuntime::connect_and_follow() {
  // An agent without isolation is unfit whether or not its Docker answers.
  const auto cgroup = choose_cgroup(
      options_, survey_host(options_, instance().root_dir, instance().mesos_container_id));
  if (!cgroup) co_return enter(State::kUnfit, cgroup.error().message);

  const auto info = co_await docker_.connect();
  if (!info) co_return lose_docker(info.error());
  info_ = *info;
  docker_state_ = contract::ConnectionState::kConnected;
  if (const auto placed = place_containers(); !placed) {
    co_return enter(State::kUnfit, placed.error().message);
  }
  const auto ended = co_await follow();
  lose_docker(ended.error());
}

// Docker may come back with another driver.
Result<> DockerRuntime::place_containers() {
  const HostFacts host = survey_host(options_, instance().root_dir, instance().mesos_container_id);
  const auto placement = choose_placement(options_, host, info_);
  if (!placement) return fail(placement.error());
  if (const auto made = containment_.establish(*placement); !made) {
    return fail("pods cannot be contained: {}; {}, or pass --contain-pod-resources=false",
                made.error().message,
                instance().under_mesos() ? "mend that" : "choose another --cgroup-root");
  }
  if (!swept_ || *placement != site_.placement) {
    log::info("Docker {} has the {} cgroup driver; {}", info_.version, info_.cgroup_driver,
              describe(*placement));
  }
  site_.placement = *placement;
  if (placement->contained()) site_.owner.cgroup = placement->cgroup;
  if (host.layout) site_.cgroup_version = host.layout->version;
  return {};
}

// Ends only with a failure.
Task<Result<>> DockerRuntime::follow() {
  if (!swept_) {
    // What a dead minion left must not keep a live one from its pods. It is tried again later.
    auto sweeping =
        within(loop_, kLongestFirstSweep, sweep(docker_, containment_.tree(), instance()));
    const auto swept = co_await sweeping;
    if (swept && !*swept) co_return *swept;
    auto clearing = within(loop_, kLongestFirstSweep, image_groups_.remove_leftovers());
    co_await clearing;
    swept_ = true;
  }
  // The events come first, so that nothing can happen unseen between them and the list.
  const std::vector<std::string> actions{"create", "start", "exec_start", "oom", "die", "destroy"};
  auto events = co_await docker_.events(select_instance(instance()), actions);
  if (!events) co_return fail(events.error());
  end_of_events_.reset();
  const Job reader(loop_, read_events(std::move(*events)));
  const Job sweeper(loop_, sweep_now_and_then());

  for (auto depth = ContainerCache::Depth::kEverything; !end_of_events_;
       depth = ContainerCache::Depth::kDifferences) {
    const auto listed = co_await cache_.synchronise(depth);
    if (!listed) co_return listed;
    containment_.keep_only([this](const ContainerId& id) {
      return cache_.find(id) != nullptr || cache_.in_doubt(id);
    });
    containment_.gather_strays();
    enter(State::kReady, "");
    co_await look_again_.wait_at_most(loop_, kBetweenLists);
    if (!end_of_events_) backoff_.reset();
  }
  co_return fail(*end_of_events_);
}

// A neighbour may have been dying when we started, and no other minion may start for weeks.
Task<> DockerRuntime::sweep_now_and_then() {
  for (;;) {
    co_await sleep(loop_, kBetweenSweeps);
    const auto swept = co_await sweep(docker_, containment_.tree(), instance());
    if (!swept) look_again_.notify();
  }
}

Task<> DockerRuntime::read_events(docker::Events events) {
  for (;;) {
    const auto event = co_await events.next();
    if (!event) {
      end_of_events_ = event.error();
      co_return look_again_.notify();
    }
    if (event->action == "exec_start") {
      containment_.expect_exec();
      continue;
    }
    const ContainerId id(event->container_id);
    // On v2 this may come after the container's end, too late for Docker's own record.
    if (event->action == "oom") {
      containment_.note_oom(id);
      last_oom_ = Clock::now();
    }
    // Each has a job, since Docker does not answer about a container while it is busy with it.
    refreshes_[id] = Job(loop_, refresh_after_event(id));
  }
}

Task<> DockerRuntime::refresh_after_event(ContainerId id) {
  const auto refreshed = co_await cache_.refresh(id);
  if (!refreshed) look_again_.notify();
  refreshes_.erase(id);
}

void DockerRuntime::lose_docker(const Error& cause) {
  docker_state_ = contract::ConnectionState::kUnavailable;
  enter(State::kUnavailable, describe_outage(options_, cause));
}

void DockerRuntime::enter(State state, std::string_view problem) {
  if (state != state_ || problem != trouble_.problem()) {
    state_changed_ = true;
    announcement_.after(0s, [this] { announce(); });
  }
  state_ = state;
  problem.empty() ? trouble_.clear() : trouble_.report(problem);
}

void DockerRuntime::announce_later(const kube::Uid& pod) {
  changed_pods_.insert(pod);
  if (!announcement_.pending()) announcement_.after(0s, [this] { announce(); });
}

// From the loop, so that a handler may call the runtime or cancel the job that caused the change.
void DockerRuntime::announce() {
  if (std::exchange(state_changed_, false) && handlers_.state_changed) handlers_.state_changed();
  if (state_ != State::kReady) return;
  for (const kube::Uid& pod : std::exchange(changed_pods_, {})) {
    if (handlers_.containers_changed) handlers_.containers_changed(pod);
  }
}

void DockerRuntime::forget(const Record& record) {
  containment_.forget(record);
  // Docker makes the executor's cgroup in the hierarchies that Mesos does not use, and neither
  // removes it there. In the others the executor is in it, so it stays.
  const auto& tree = containment_.tree();
  if (cache_.empty() && instance().under_mesos() && record.placement.contained() && tree &&
      tree->has_processes(record.placement.cgroup)) {
    tree->remove(record.placement.cgroup);
  }
}

contract::RuntimeReport DockerRuntime::report() const {
  contract::CgroupReport cgroup{.path = site_.placement.cgroup,
                                .driver = info_.cgroup_driver,
                                .contained = site_.placement.contained()};
  if (const auto& tree = containment_.tree()) {
    cgroup.version = to_string(tree->layout().version);
    cgroups::Usage usage;
    if (site_.placement.contained()) usage = read_usage(tree->layout(), site_.placement.cgroup);
    cgroup.memory = usage.memory;
    cgroup.memory_limit = usage.memory_limit;
    cgroup.cpu_time = usage.cpu;
    cgroup.cpu_limit = usage.cpu_limit;
  }
  return {{docker_state_, options_.docker_endpoint, state_ == State::kUnavailable ? problem() : ""},
          cgroup};
}

Task<Result<std::optional<Image>>> DockerRuntime::find_image(std::string name) {
  const auto found = co_await docker_.find_image(name);
  if (!found) co_return fail(found.error());
  std::optional<Image> image;
  if (*found)
    image = Image{(*found)->id, (*found)->user, docker::registry_digest(name, (*found)->digests)};
  co_return image;
}

// Files in /dev/shm outlive their writer, and stay charged to the executor. With its whole limit
// each time, a container that keeps crashing could fill the executor's cgroup and end every pod.
Result<> DockerRuntime::deduct_shared_memory(ContainerPlan& plan) const {
  const Record* sandbox = cache_.find(plan.identity.sandbox);
  struct statvfs shm {};
  if (!instance().under_mesos() || !site_.placement.contained() || !containment_.tree() ||
      sandbox == nullptr || !plan.limits.memory || plan.host_ipc ||
      statvfs(fmt::format("/proc/{}/root/dev/shm", sandbox->pid).c_str(), &shm) != 0) {
    return {};
  }
  Bytes orphaned(static_cast<std::int64_t>((shm.f_blocks - shm.f_bfree) * shm.f_frsize));
  for (const Container& sibling : cache_.containers(plan.identity.pod_uid)) {
    orphaned -= cgroups::shared_memory(containment_.tree()->layout(),
                                       site_.placement.cgroup_of(sibling.id));
  }
  if (orphaned <= Bytes()) return {};
  *plan.limits.memory -= orphaned;
  if (*plan.limits.memory >= kLeastMemory) return {};
  return fail(
      "files in /dev/shm hold {} MiB, which leaves no room in the container's memory limit; "
      "replace the pod, and raise the limit",
      orphaned.mebibytes_rounded_up());
}

Task<Result<docker::ContainerConfig>> DockerRuntime::configure(ContainerPlan plan) {
  if (plan.identity.is_sandbox()) co_return container_config(plan, site_, {});
  const auto image = co_await docker_.find_image(plan.image_id);
  if (!image) co_return fail(image.error());
  if (!*image) co_return fail("the image {} is no longer here", plan.identity.image);
  const auto groups = co_await image_groups_.find(plan.image_id, user_of(plan.security, **image));
  if (!groups) co_return fail(groups.error(), "reading the groups of {}", plan.identity.image);
  plan.supplemental_groups.insert(plan.supplemental_groups.end(), groups->begin(), groups->end());
  co_return container_config(plan, site_, **image);
}

Task<Result<ContainerId>> DockerRuntime::create(ContainerPlan plan) {
  // Until then the placement is not known, and the container would be made uncontained.
  if (state_ != State::kReady) co_return fail("containers cannot be made yet: {}", problem());
  if (auto deducted = deduct_shared_memory(plan); !deducted) co_return fail(deducted.error());
  const auto config = co_await configure(plan);
  if (!config) co_return fail(config.error());
  const std::string name = container_name(instance(), plan.identity);

  auto created = co_await docker_.create(name, *config);
  if (!created && created.error().is(docker::Refusal::kNotFound) && plan.identity.is_sandbox()) {
    const auto provided = co_await infra_image_.provide();
    if (!provided) co_return fail(provided.error());
    created = co_await docker_.create(name, *config);
  }
  // The name is taken some time before its container can be seen.
  for (Duration pause = 20ms;
       !created && created.error().is(docker::Refusal::kConflict) && pause < 10s; pause *= 2) {
    const auto first = co_await docker_.inspect(name);
    if (!first) co_return fail(first.error());
    if (*first) {
      created = (*first)->id;
    } else {
      co_await sleep(loop_, pause);
    }
  }
  if (!created) co_return fail(created.error());

  const ContainerId id(*created);
  const auto refreshed = co_await cache_.refresh(id);
  if (!refreshed) co_return fail(refreshed.error());
  if (cache_.find(id) == nullptr) co_return fail("the container {} is gone, or not ours", name);
  co_return id;
}

Task<Result<>> DockerRuntime::then_refresh(ContainerId id, Result<> outcome) {
  const auto refreshed = co_await cache_.refresh(id);
  if (!outcome) co_return outcome;
  co_return refreshed;
}

Task<Result<>> DockerRuntime::start(ContainerId id) {
  const Record* record = cache_.find(id);
  // A member's exit can be seen before that of its infra container. A start that Docker refuses
  // for that reason would count as a crash.
  if (record != nullptr && !record->container.identity.is_sandbox() &&
      record->container.identity.attempt > 0) {
    const ContainerId sandbox = record->container.identity.sandbox;
    const auto refreshed = co_await cache_.refresh(sandbox);
    if (!refreshed) co_return fail(refreshed.error());
    const Record* found = cache_.find(sandbox);
    if (found == nullptr || found->container.state != Container::State::kRunning) {
      co_return fail("the pod's infra container has ended");
    }
    record = cache_.find(id);
  }
  if (record == nullptr) co_return fail("there is no container {}", id);
  // Docker would run an exited container a second time.
  if (record->container.state != Container::State::kCreated) co_return Result<>();
  auto started = containment_.prepare(*record);
  if (started) started = co_await docker_.start(id.str());
  co_return co_await then_refresh(id, started);
}

void DockerRuntime::kill_if_out_of_reach(const ContainerId& id) const {
  if (const Record* record = cache_.find(id)) containment_.kill_if_out_of_reach(*record);
}

Task<Result<>> DockerRuntime::stop(ContainerId id, Duration grace) {
  const auto seconds = std::chrono::ceil<std::chrono::seconds>(std::min(grace, kLongestGrace));
  Timer end_of_grace(loop_);
  end_of_grace.after(seconds, [this, id] { kill_if_out_of_reach(id); });
  const auto stopped = co_await docker_.stop(id.str(), seconds);
  co_return co_await then_refresh(id, stopped);
}

// A pod's task ends once its infra container has gone, and Mesos then lowers the executor's CPU
// quota. On v1 that fails, which ends the executor, while the kernel holds a removed cgroup with a
// larger one.
Task<> DockerRuntime::outwait_oom_victims(ContainerId id) {
  const Record* record = cache_.find(id);
  const Duration left = last_oom_ + kOomVictimHeld - Clock::now();
  if (left > 0s && record != nullptr && record->container.identity.is_sandbox() &&
      instance().under_mesos() && site_.cgroup_version != cgroups::Version::kV2) {
    co_await sleep(loop_, left);
  }
}

Task<Result<>> DockerRuntime::remove(ContainerId id) {
  kill_if_out_of_reach(id);
  co_await outwait_oom_victims(id);
  const auto removed = co_await docker_.remove(id.str());
  co_return co_await then_refresh(id, removed);
}

Task<Result<CommandEnd>> DockerRuntime::run(ContainerId id, std::vector<std::string> command,
                                            Duration timeout) {
  const auto ran = co_await docker_.run(id.str(), command, timeout);
  if (!ran) co_return fail(ran.error());
  if (const Record* record = cache_.find(id);
      record != nullptr && ran->pid > 0 && containment_.tree()) {
    auto ending =
        end_exec(loop_, *containment_.tree(), id, containment_.cgroup_of(*record), ran->pid);
    co_await ending;
  }
  co_return CommandEnd{ran->exit_code, ran->output};
}

}  // namespace

void add_flags(FlagSet& flags, RuntimeOptions& options) {
  flags.add("docker-endpoint", options.docker_endpoint, "Docker's socket, as unix:///PATH.");
  flags.add("cgroup-root", options.cgroup_root,
            "Without Mesos, the cgroup that holds the pods, in place of Docker's default.");
  flags.add("contain-pod-resources", options.contain_pod_resources,
            "Hold the pods in the executor's cgroup, and run none where that cannot be done.");
  flags.add("mesos-cgroup-prefix", options.mesos_cgroup_prefix,
            "The agent's --cgroups_root, for when Minion is not itself in the cgroup assigned.");
}

Result<std::unique_ptr<Runtime>> Runtime::open(Loop& loop, RuntimeOptions options,
                                               std::string root_dir, std::string runtime_dir,
                                               Handlers handlers) {
  auto socket = docker::socket_path(options.docker_endpoint);
  if (!socket) return fail(socket.error(), "--docker-endpoint");
  const auto container_id = find_mesos_container_id();
  if (!container_id) return fail(container_id.error());
  const auto instance = identify_instance(root_dir, runtime_dir, *container_id);
  if (!instance) return fail(instance.error());
  auto lock = claim_instance(*instance);
  if (!lock) return fail(lock.error());

  Owner owner{*instance};
  if (instance->under_mesos()) {
    owner.cgroup = assigned_cgroup(survey_host(options, root_dir, *container_id)).value_or("");
  }
  if (auto registered = register_for_sweeping(owner); !registered) return fail(registered.error());
  return std::make_unique<DockerRuntime>(loop, std::move(options), std::move(*socket),
                                         std::move(owner), std::move(*lock), std::move(handlers));
}

}  // namespace minion::executor
