#include "test/fakes/runtime.h"

namespace minion::fakes {
namespace {

using executor::Runtime;

constexpr Duration kEventDelay = 5ms;

// What the client has heard of the engine.
class EngineView {
 public:
  EngineView(Loop& loop, ContainerEngine& viewed, Runtime::Handlers handlers)
      : engine(viewed), handlers_(std::move(handlers)), next_events_(loop) {
    engine.on_change = [this](const kube::Uid& pod) { hear_later(pod); };
    hear_later({});
  }
  ~EngineView() { engine.on_change = nullptr; }

  void refresh(const kube::Uid& pod) {
    for (const Container& known : std::vector(index.of(pod))) {
      if (!engine.containers().contains(known.id)) index.remove(pod, known.id);
    }
    for (const auto& [id, container] : engine.containers()) {
      if (container.identity.pod_uid == pod) index.put(container);
    }
  }

  // Also refreshes a container that has just been removed.
  void refresh_pod_of(const ContainerId& id) {
    for (const auto& [pod, containers] : index.pods()) {
      for (const Container& container : containers) {
        if (container.id == id) return refresh(kube::Uid(pod));
      }
    }
  }

  ContainerEngine& engine;
  executor::ContainerIndex index;
  Runtime::State state = Runtime::State::kStarting;

 private:
  void hear_later(const kube::Uid& pod) {
    changed_.insert(pod);
    if (!next_events_.pending()) next_events_.after(kEventDelay, [this] { hear(); });
  }

  void hear() {
    const auto before = std::exchange(
        state, engine.answers() ? Runtime::State::kReady : Runtime::State::kUnavailable);
    if (state == Runtime::State::kUnavailable) {
      if (state != before) handlers_.state_changed();
      return;
    }
    if (state != before) {
      for (const auto& [id, each] : engine.containers()) changed_.insert(each.identity.pod_uid);
    }
    changed_.erase(kube::Uid());
    for (const kube::Uid& pod : changed_) refresh(pod);
    if (state != before) handlers_.state_changed();
    for (const kube::Uid& pod : std::exchange(changed_, {})) handlers_.containers_changed(pod);
  }

  Runtime::Handlers handlers_;
  std::set<kube::Uid> changed_;
  Timer next_events_;
};

class FakeContainers final : public executor::Containers {
 public:
  explicit FakeContainers(EngineView& view) : view_(view), engine_(view.engine) {}

  bool has_app_armor() const override { return false; }

  Task<Result<ContainerId>> create(executor::ContainerConfig config) override {
    const executor::ContainerIdentity identity = config.identity;
    const executor::ContainerLimits limits = config.limits;
    engine_.latest_config[identity.name] = std::move(config);
    const ContainerId id = co_await engine_.create(identity, limits);
    view_.refresh(identity.pod_uid);
    co_return id;
  }

  Task<Result<>> start(ContainerId id) override {
    const Result<> started = co_await engine_.start(id);
    view_.refresh_pod_of(id);
    co_return started;
  }

  Task<Result<>> stop(ContainerId id, Duration grace) override {
    co_await engine_.stop(id, grace);
    view_.refresh_pod_of(id);
    co_return Result<>();
  }

  Task<Result<>> remove(ContainerId id) override {
    co_await engine_.remove(id);
    view_.refresh_pod_of(id);
    co_return Result<>();
  }

  Task<Result<>> set_limits(ContainerId id, executor::ContainerLimits limits) override {
    const Result<> changed = co_await engine_.set_limits(id, limits);
    view_.refresh_pod_of(id);
    co_return changed;
  }

  Task<Result<executor::ExecResult>> exec_sync(ContainerId /*id*/, std::vector<std::string> command,
                                               Duration /*timeout*/) override {
    engine_.commands_run.push_back(command.at(0));
    co_return executor::ExecResult{engine_.exit_code_of_command[command.at(0)]};
  }

 private:
  EngineView& view_;
  ContainerEngine& engine_;
};

class FakeSandboxes final : public executor::Sandboxes {
 public:
  using Outcome = executor::SandboxResult;

  explicit FakeSandboxes(EngineView& view) : engine_(view.engine), containers_(view) {}

  Task<Outcome> run(executor::SandboxConfig config) override {
    for (const kube::ContainerPort& port : config.ports) {
      if (!engine_.ports_in_use.contains(port.host_port)) continue;
      co_return tl::unexpected(executor::SandboxError{{"a port is in use"}, port.host_port});
    }
    const executor::ContainerConfig as_container{.identity = config.identity,
                                                 .limits = config.limits};
    const auto id = co_await containers_.create(as_container);
    const Result<> started = co_await containers_.start(*id);
    if (!started) co_return tl::unexpected(executor::SandboxError{started.error()});
    co_return Outcome();
  }

  Task<Result<>> remove(ContainerId id) override { return containers_.remove(std::move(id)); }
  Task<Result<>> set_limits(ContainerId sandbox, executor::ContainerLimits limits) override {
    return containers_.set_limits(std::move(sandbox), limits);
  }

 private:
  ContainerEngine& engine_;
  FakeContainers containers_;
};

// Every image is present, except for those that cannot be pulled either.
class FakeImages final : public executor::Images {
 public:
  explicit FakeImages(const ContainerEngine& engine) : missing_(engine.images_not_in_registry) {}

  Task<Result<std::optional<executor::Image>>> find(std::string name) override {
    if (missing_.contains(name)) co_return std::nullopt;
    co_return executor::Image{.id = "sha256:" + name};
  }
  Task<Result<>> pull(std::string name, executor::RegistryCredential /*credential*/) override {
    if (missing_.contains(name)) co_return fail("the registry has no {}", name);
    co_return Result<>();
  }
  Task<Result<std::vector<executor::StoredImage>>> list() override {
    co_return std::vector<executor::StoredImage>();
  }
  Task<Result<std::set<std::string>>> ids_in_use() override { co_return std::set<std::string>(); }
  Task<Result<>> remove(executor::StoredImage /*image*/) override { co_return Result<>(); }

 private:
  const std::set<std::string>& missing_;
};

// Its containers write nothing.
class FakeStorage final : public executor::Storage {
 public:
  std::vector<std::string> directories() const override { return {}; }
  executor::ContainerFiles files_of(const ContainerId& /*id*/) const override { return {}; }
  Task<Result<Bytes>> measure_writable_layer(ContainerId /*id*/) override { co_return Bytes(); }
  Task<Result<Bytes>> measure_images() override { co_return Bytes(); }
};

// There are logs, but no processes to connect to.
class FakeStreams final : public executor::Streams {
 public:
  using ProcessResult = Result<std::unique_ptr<executor::Process>>;

  explicit FakeStreams(const ContainerEngine& engine) : engine_(engine) {}

  Task<Result<std::unique_ptr<executor::LogReader>>> logs(ContainerId /*id*/,
                                                          executor::LogQuery /*query*/,
                                                          bool /*tty*/) override {
    co_return std::make_unique<Log>(engine_.log);
  }
  Task<ProcessResult> exec(ContainerId id, std::vector<std::string> /*command*/,
                           executor::StdioOptions stdio) override {
    return attach(std::move(id), stdio);
  }
  Task<ProcessResult> attach(ContainerId id, executor::StdioOptions /*stdio*/) override {
    co_return fail("the fake container {} has no process", id);
  }

 private:
  class Log final : public executor::LogReader {
   public:
    explicit Log(std::string text) : unread_(std::move(text)) {}
    Task<Result<std::string>> read() override { co_return std::exchange(unread_, {}); }

   private:
    std::string unread_;
  };

  const ContainerEngine& engine_;
};

class FakeRuntime final : public Runtime {
 public:
  FakeRuntime(Loop& loop, ContainerEngine& engine, Handlers handlers)
      : view_(loop, engine, std::move(handlers)) {}

  std::string_view name() const override { return "fake"; }
  std::string version() const override { return "1"; }
  const std::string& socket() const override { return socket_; }
  State state() const override { return view_.state; }
  std::string problem() const override {
    return state() == State::kUnavailable ? "the container runtime does not answer" : "";
  }
  contract::RuntimeReport report() const override {
    using enum contract::ConnectionState;
    const auto connection = state() == State::kReady      ? kConnected
                            : state() == State::kStarting ? kConnecting
                                                          : kUnavailable;
    return {{connection, socket_, problem()}};
  }

  const executor::ContainerIndex& observed() const override { return view_.index; }
  bool in_doubt(const kube::Uid& /*pod*/) const override { return false; }
  Location locate(const ContainerId& /*running*/) const override { return {}; }

  std::optional<executor::ResourceUsage> usage(const kube::Uid& pod) const override {
    if (observed().of(pod).empty()) return std::nullopt;
    const auto found = view_.engine.usage.find(pod);
    return found == view_.engine.usage.end() ? executor::ResourceUsage() : found->second;
  }
  std::optional<executor::ResourceUsage> total_usage() const override {
    executor::ResourceUsage total = view_.engine.minion_usage;
    for (const auto& [pod, used] : view_.engine.usage) {
      if (observed().of(pod).empty()) continue;
      total.working_set += used.working_set;
      total.resident += used.resident;
      total.processes += used.processes;
      total.unsorted += used.unsorted;
    }
    return total;
  }

  executor::Sandboxes& sandboxes() override { return sandboxes_; }
  executor::Containers& containers() override { return containers_; }
  executor::Images& images() override { return images_; }
  executor::Storage& storage() override { return storage_; }
  executor::Streams& streams() override { return streams_; }

 private:
  std::string socket_;
  EngineView view_;
  FakeSandboxes sandboxes_{view_};
  FakeContainers containers_{view_};
  FakeImages images_{view_.engine};
  FakeStorage storage_;
  FakeStreams streams_{view_.engine};
};

}  // namespace

std::unique_ptr<Runtime> open_runtime(Loop& loop, ContainerEngine& engine,
                                      Runtime::Handlers handlers) {
  return std::make_unique<FakeRuntime>(loop, engine, std::move(handlers));
}

}  // namespace minion::fakes
