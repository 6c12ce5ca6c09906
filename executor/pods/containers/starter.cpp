#include "executor/pods/containers/starter.h"

#include <algorithm>

#include "common/contract/pod_network.h"
#include "executor/pods/containers/configs.h"
#include "executor/pods/containers/remover.h"
#include "executor/pods/containers/start_events.h"
#include "executor/pods/cpu_throttle.h"
#include "network/hairpin.h"

namespace minion::executor {
namespace {

// Mesos may offer a host port that is in use. It does not know of programs that it did not start,
// or of a runtime that was killed in mid-start and holds a port until it is next restarted. After
// this many failures the pod gives up its task, to get one with other ports.
constexpr int kMostPortFailures = 3;

}  // namespace

ContainerStarter::ContainerStarter(const NodeContext& node, const DesiredPod& desired,
                                   PodVolumes& volumes, PodInputs& inputs, Handlers handlers)
    : node_(node),
      desired_(desired),
      volumes_(volumes),
      inputs_(inputs),
      handlers_(std::move(handlers)) {}

void ContainerStarter::carry_out(const Steps& steps, const PodHistory& history) {
  // A pull may take any time, and a pod that is ending must not wait for it.
  if (steps.ending) cancel();
  if (steps.start && !desired_.held && !starting_.running()) {
    const Container* sandbox = history.sandbox;
    if (sandbox != nullptr && sandbox->state == Container::State::kExited &&
        sandbox->error.empty()) {
      node_.record_event(*desired_.pod, "", "SandboxChanged",
                         "Pod sandbox changed, it will be killed and re-created.");
    }
    starting_ = Job(node_.loop, start(*steps.start));
  }
}

void ContainerStarter::cancel() {
  if (!awaits_runtime_) starting_.cancel();
}

Task<> ContainerStarter::start(Steps::Start step) {
  const CpuThrottle throttle(node_.loop);
  auto starting = step.identity.is_sandbox() ? run_sandbox(step.identity) : run_container(step);
  const StartResult<> outcome = co_await starting;
  note_outcome(step.identity, outcome);
  if (!step.identity.is_sandbox()) co_await release_start_mounts(step.identity);
  handlers_.changed();
  if (outcome || !outcome.error().may_lack_input) co_return;
  // Each change of an input cuts the back-off short, so a pod could make the executor try without
  // end. No other start begins while this job lasts.
  co_await sleep(node_.loop, throttle.delay(0s));
  handlers_.changed();
}

Task<StartResult<>> ContainerStarter::run_sandbox(ContainerIdentity identity) {
  // Only a pod that has run here may make do with the copies that the node had before it came.
  if (node_.runtime.observed().of(identity.pod_uid).empty()) {
    const auto confirmed = co_await inputs_.confirm();
    if (!confirmed) co_return fail_sandbox(node_, *desired_.pod, confirmed.error());
  }
  const PodContext context = handlers_.context();
  auto config = co_await prepare_sandbox(node_, volumes_, context, identity, desired_.ports);
  if (!config) co_return tl::unexpected(config.error());
  SandboxResult running = co_await node_.runtime.sandboxes().run(*config);
  if (running) running = co_await attach(*config, context.pod);
  if (running) co_return StartResult<>();
  auto failure = fail_sandbox(node_, *context.pod, running.error().error);
  failure.value().port_in_use = running.error().port_in_use;
  co_return failure;
}

Task<SandboxResult> ContainerStarter::attach(SandboxConfig config, PodPointer pod) {
  const std::vector<Container>& all = node_.runtime.observed().of(pod->meta.uid);
  const auto sandbox = std::ranges::find(all, config.identity, &Container::identity);
  if (sandbox == all.end() || !sandbox->needs_link) co_return SandboxResult();
  const PodNetwork::Attachment attachment{
      sandbox->id, node_.runtime.locate(sandbox->id).network_namespace, pod, config.ports};
  if (config.network.empty()) co_return co_await node_.network.attach(attachment);
  // It was made before --pod-network was changed to one of the runtime's.
  const Result<> removed = co_await remove_sandbox(node_, attachment.sandbox);
  if (!removed) co_return tl::unexpected(SandboxError{removed.error()});
  co_return SandboxResult();
}

Task<StartResult<>> ContainerStarter::run_container(Steps::Start step) {
  const PodContext context = handlers_.context();
  const kube::Pod& pod = *context.pod;
  const std::string& name = step.identity.name;
  Runtime& runtime = node_.runtime;
  if (step.made.empty()) {
    auto config = co_await prepare_container(node_, volumes_, context, step.identity);
    if (!config) co_return tl::unexpected(config.error());
    config->pid_target = step.pid_target;
    config->uncounted = desired_.uncounted;
    const auto made = co_await runtime.containers().create(std::move(*config));
    if (!made) co_return fail_container(node_, pod, name, "CreateContainerError", made.error());
    node_.record_event(pod, name, "Created", "Created container: " + name);
    handlers_.created(pod);
    step.made = *made;
  }
  // This is done before each container, and not once with the sandbox, since an executor may be
  // killed just after it has started a sandbox.
  if (!pod.spec.host_network && !contract::is_flat(node_.options.network.name)) {
    const auto allowed = network::allow_hairpin(runtime.locate(step.identity.sandbox).pid);
    if (!allowed) {
      node_.record_warning(
          pod, "", "NoHairpin",
          "The pod may not reach itself through a Service: " + allowed.error().message);
    }
  }
  awaits_runtime_ = true;
  const auto started = co_await runtime.containers().start(step.made);
  awaits_runtime_ = false;
  if (!started) co_return fail_container(node_, pod, name, "RunContainerError", started.error());
  node_.record_event(pod, name, "Started", "Started container " + name);
  co_return StartResult<>();
}

// A container that has been made, or may have been, is later started with the same mounts.
Task<> ContainerStarter::release_start_mounts(ContainerIdentity identity) {
  const PodPointer pod = desired_.pod;
  const std::vector<Container>& all = node_.runtime.observed().of(identity.pod_uid);
  const auto made = std::ranges::find(all, identity, &Container::identity);
  const kube::Container* spec = pod->spec.find_container(identity.name);
  if (spec == nullptr || node_.runtime.state() != Runtime::State::kReady ||
      (made != all.end() && made->state == Container::State::kCreated)) {
    co_return;
  }
  const auto released = co_await volumes_.unpin_read_only_trees(*spec);
  if (!released) log::warning("pod {}: {}", pod->meta.key(), released.error().message);
}

void ContainerStarter::note_outcome(const ContainerIdentity& identity,
                                    const StartResult<>& outcome) {
  const std::vector<Container>& all = node_.runtime.observed().of(identity.pod_uid);
  // A container that was made and then failed to run has had its attempt. Its restart policy says
  // when the next one comes.
  const bool attempted =
      !identity.is_sandbox() && std::any_of(all.begin(), all.end(), [&](const Container& each) {
        return each.identity == identity && each.state == Container::State::kExited;
      });
  if (outcome || attempted) return backoff_.clear(identity.name);
  backoff_.add(identity, outcome.error(), node_.loop.wall_time());

  const std::optional<int> port = outcome.error().port_in_use;
  const bool nothing_ran = std::all_of(
      all.begin(), all.end(), [](const Container& each) { return each.identity.is_sandbox(); });
  if (port && was_chosen_by_scheduler(*port) && nothing_ran && !desired_.stop &&
      ++port_failures_ >= kMostPortFailures) {
    task_without_port_ = desired_.task;
    handlers_.gave_up_on_port();
  }
}

// Another task would not help with a host port that the pod's author has fixed.
bool ContainerStarter::was_chosen_by_scheduler(int host_port) const {
  return std::ranges::count(fixed_host_ports(*desired_.pod), host_port,
                            &kube::ContainerPort::host_port) == 0;
}

}  // namespace minion::executor
