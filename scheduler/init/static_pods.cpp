#include "scheduler/init/static_pods.h"

#include "common/base/strings.h"
#include "common/base/wait.h"
#include "common/http/client.h"
#include "scheduler/init/certificates.h"
#include "static-pods/source.h"

namespace minion::scheduler::init {
namespace {

// The --root-dir in minion-control-plane.service.
constexpr std::string_view kRootDir = "/var/lib/minion-control-plane";
// The first may be the container that has just been replaced.
constexpr std::size_t kMostExits = 3;

// The id of the pod's newest container in that state, or nothing.
Result<std::string> find_container(Host& host, const StaticPod& pod, std::string_view state) {
  return host
      .ask({"docker", "ps", "--all", "--quiet", fmt::format("--filter=status={}", state),
            fmt::format("--filter=label=minion.root-dir={}", kRootDir),
            fmt::format("--filter=label=io.kubernetes.container.name={}", pod.name)})
      .map([](const std::string& ids) { return ids.substr(0, ids.find('\n')); });
}

// As the minion reads them. It restarts no pod for a change of comments or layout.
std::vector<static_pods::Manifest> pods_in(const std::string& path) {
  return static_pods::read_source(path).value_or(static_pods::ManifestSet()).manifests;
}

std::string last_words(Host& host, const std::string& container) {
  const auto log = host.ask({"sh", "-c", "docker logs --tail=2 \"$0\" 2>&1", container});
  return fmt::format("`docker logs {}` ends: {}", container, last_lines(log.value_or("")));
}

}  // namespace

Result<> write_manifest(Host& host, const Kubeadm& kubeadm, const StaticPod& pod) {
  const std::vector<static_pods::Manifest> old_pods = pods_in(pod.manifest());
  const Result<std::string> old_container = find_container(host, pod, "running");
  if (!old_container) return fail(old_container.error());
  if (auto written = kubeadm.run(fmt::format("init phase {}", pod.phase)); !written) return written;
  host.flush(kManifestDirectory);
  if (old_pods.empty() || old_container->empty() || pods_in(pod.manifest()) == old_pods) return {};
  return host.wait_for(fmt::format("the old {} to stop", pod.name), [&]() -> Result<> {
    const auto container = find_container(host, pod, "running");
    if (!container) return fail(container.error());
    if (container == old_container) return fail("it still runs; see `minion status`");
    return {};
  });
}

Result<bool> restart_if_outdated(Host& host, const StaticPod& pod) {
  const Result<std::string> container = find_container(host, pod, "running");
  if (!container) return fail(container.error());
  if (container->empty()) return false;
  const auto started = host.ask({"docker", "inspect", "--format={{.State.StartedAt}}", *container});
  if (!started) return fail(started.error());
  if (parse_time(trim(*started)) > certificates_changed_at(pod.name)) return false;
  if (!host.is_dry_run() && !host.ask({"systemctl", "is-active", kControlPlaneUnit})) {
    return fail(
        "{} needs a restart for its new certificates, and nothing would start it again; run "
        "`systemctl start {}`",
        pod.name, kControlPlaneUnit);
  }
  return host.run({"docker", "stop", "-t", "30", *container}).map([] { return true; });
}

Result<> wait_until_healthy(Host& host, const Record& record, const StaticPod& pod) {
  // These URLs need no login, and the controller manager's certificate is self-signed.
  http::Client client(host.loop(), {.tls = {.insecure = true}});
  const std::string url = fmt::format(fmt::runtime(pod.health), record.address);
  std::set<std::string> exited;
  return host.wait_for(pod.name, [&]() -> Result<> {
    const auto answer = minion::wait_for(host.loop(), client.send({.url = url}));
    if (answer && answer->ok()) return {};
    if (answer) return fail("{} answers {}", url, answer->status);
    const std::string running = find_container(host, pod, "running").value_or("");
    if (!running.empty()) return fail("{} does not answer; {}", url, last_words(host, running));
    const std::string last = find_container(host, pod, "exited").value_or("");
    if (last.empty()) return fail("it has no container; see `minion status`");
    exited.insert(last);
    const Failure failure = fail("{} has exited; {}", pod.name, last_words(host, last));
    return exited.size() < kMostExits ? failure : hopeless(failure.value().message);
  });
}

}  // namespace minion::scheduler::init
