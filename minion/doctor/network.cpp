// Whether Services and host ports can work here.
#include <unistd.h>

#include <cstdlib>
#include <set>
#include <sstream>

#include "common/base/strings.h"
#include "minion/doctor/checks.h"
#include "minion/status/instance.h"
#include "minion/status/socket.h"
#include "static-pods/source.h"

namespace minion::doctor {
namespace {

using HostPort = std::pair<std::string, std::int64_t>;  // {"TCP", 80}

// Read from the kernel's tables: to try a port would take it, for a moment, from whoever needs it.
std::set<HostPort> bound_ports() {
  constexpr std::string_view kListening = "0A";
  constexpr std::string_view kUnconnected = "07";
  std::set<HostPort> bound;
  for (const std::string table : {"tcp", "tcp6", "udp", "udp6"}) {
    const bool tcp = table.starts_with("tcp");
    const std::string text = read_file("/proc/net/" + table, mebibytes(256)).value_or("");
    for (const auto& line : split(text, '\n')) {
      std::string slot, local, remote, state;
      std::istringstream(line) >> slot >> local >> remote >> state;
      if (state != (tcp ? kListening : kUnconnected)) continue;
      bound.emplace(tcp ? "TCP" : "UDP", std::strtol(&local[local.rfind(':') + 1], nullptr, 16));
    }
  }
  return bound;
}

// Whether a running minion has this pod, which is then the likely holder of its own ports.
bool is_running(const std::vector<Json>& instances, const kube::Pod& pod) {
  for (const Json& answer : instances) {
    const auto executor = status::decode_instance(answer).executor;
    if (!executor) continue;
    for (const contract::PodReport& each : executor->pods) {
      if (each.is_static && each.phase == kube::Phase::kRunning && each.ns == pod.meta.ns &&
          each.name == pod.meta.name + "-" + executor->node) {
        return true;
      }
    }
  }
  return false;
}

Findings check_static_host_ports(const RunOptions& options) {
  const std::string& path = options.executor.static_pods_config;
  if (path.empty()) return {};
  const auto reading = static_pods::read_source(path);
  if (!reading) return {};
  const auto bound = bound_ports();
  const auto instances = status::ask_instances(options.node().runtime_dir);
  Findings findings;
  for (const auto& manifest : reading->manifests) {
    const kube::Pod pod = manifest.pod();
    if (instances && is_running(*instances, pod)) continue;
    for (const JsonView container : manifest.json["spec"]["containers"].items()) {
      for (const JsonView port : container["ports"].items()) {
        const bool direct = manifest.json["spec"]["hostNetwork"].boolean();
        const HostPort wanted(port["protocol"].string("TCP"),
                              port[direct ? "containerPort" : "hostPort"].integer());
        if (!bound.contains(wanted)) continue;
        findings.push_back(found(Verdict::kError,
                                 "the static pod {0} needs port {1}/{2}, which is in use; stop its "
                                 "holder ('ss -lnp sport {1}' names it), or change {3}",
                                 manifest.key(), wanted.second, wanted.first, manifest.file));
      }
    }
  }
  if (findings.empty()) findings.push_back({Verdict::kOk, "no static pod's host port is taken"});
  return findings;
}

// The kernel may give any port of its ephemeral range to an outgoing connection, and a pod that
// Mesos gave the same port then fails to start.
Finding check_ephemeral_ports(proxy::PortRanges mesos_ports) {
  if (mesos_ports == proxy::PortRanges()) mesos_ports = *proxy::PortRanges::parse("31000-32000");
  const auto range = read_file("/proc/sys/net/ipv4/ip_local_port_range");
  if (!range) return {Verdict::kSkipped, range.error().message};
  int first = 0;
  int last = 0;
  std::istringstream(*range) >> first >> last;
  const std::string list = read_file("/proc/sys/net/ipv4/ip_local_reserved_ports").value_or("");
  const auto reserved = proxy::PortRanges::parse(trim(list)).value_or(proxy::PortRanges());
  for (int number = first; number <= last; ++number) {
    const auto port = static_cast<Port>(number);
    if (!mesos_ports.contains(port) || reserved.contains(port)) continue;
    return found(Verdict::kWarning,
                 "outgoing connections use ports {0}-{1}, and may take one that Mesos gives to a "
                 "pod; add {2} to the sysctl net.ipv4.ip_local_reserved_ports",
                 first, last, mesos_ports.str());
  }
  return found(Verdict::kOk, "outgoing connections leave Mesos's ports, {}, alone",
               mesos_ports.str());
}

}  // namespace

Findings check_nftables(const RunOptions& options) {
  if (!options.run_proxy) return {{Verdict::kSkipped, "--run-proxy is false"}};
  const proxy::Mode mode = options.proxy.mode;
  if (mode == proxy::Mode::kUserspace) return {{Verdict::kSkipped, "--proxy-mode is userspace"}};
  if (geteuid() != 0) return {{Verdict::kSkipped, "only root can check it, or run the proxy"}};
  const auto usable = proxy::nftables_usable();
  if (usable) return {{Verdict::kOk, "the proxy can use nftables"}};
  if (mode != proxy::Mode::kAuto) return {{Verdict::kError, usable.error().message}};
  return {{Verdict::kWarning, usable.error().message + "; until then the proxy runs in userspace"}};
}

Findings check_ports(const RunOptions& options) {
  Findings findings = check_static_host_ports(options);
  findings.push_back(check_ephemeral_ports(options.proxy.mesos_ports));
  return findings;
}

}  // namespace minion::doctor
