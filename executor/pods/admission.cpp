#include "executor/pods/admission.h"

#include <algorithm>
#include <span>

#include "common/base/strings.h"
#include "executor/pods/config/security.h"

namespace minion::executor {
namespace {

constexpr std::string_view kEphemeralPath = "spec.ephemeralContainers";

std::string explain_refusal(const std::vector<std::string>& unsupported,
                            std::span<const kube::Container> containers, bool allow_privileged) {
  if (!unsupported.empty()) {
    return fmt::format("Minion does not support {}; the pod can run only without that",
                       join(unsupported, ", "));
  }
  for (const kube::Container& container : containers) {
    if (!container.security.privileged || allow_privileged) continue;
    return fmt::format(
        "container {} has securityContext.privileged, and this node has no --allow-privileged",
        container.name);
  }
  return "";
}

contract::CpuAndMemory requests_of(const DesiredPod& desired) {
  return contract::pod_resources(desired.pod->spec, contract::kNoDefaults).requests;
}

bool clash(const kube::ContainerPort& a, const kube::ContainerPort& b) {
  const auto everywhere = [](const std::string& ip) { return ip.empty() || ip == "0.0.0.0"; };
  return a.host_port == b.host_port && a.protocol == b.protocol &&
         (everywhere(a.host_ip) || everywhere(b.host_ip) || a.host_ip == b.host_ip);
}

std::optional<Rejection> shortage(std::string_view resource, std::int64_t requested,
                                  std::int64_t used, std::int64_t capacity) {
  if (requested == 0 || requested <= capacity - used) return std::nullopt;
  return Rejection{
      fmt::format("OutOf{}", resource),
      fmt::format("Node didn't have enough resource: {}, requested: {}, used: {}, capacity: {}",
                  resource, requested, used, capacity)};
}

}  // namespace

std::optional<Rejection> find_conflict(const DesiredPod& newcomer,
                                       const std::vector<const DesiredPod*>& admitted,
                                       contract::CpuAndMemory capacity) {
  if (const auto allowed = check_sysctls(newcomer.pod->spec); !allowed) {
    return Rejection{"SysctlForbidden", allowed.error().message};
  }
  // If a port that the scheduler chose is taken, the pod fails to start and gets another task.
  const std::vector<kube::ContainerPort> ports = fixed_host_ports(*newcomer.pod);
  contract::CpuAndMemory used;
  for (const DesiredPod* other : admitted) {
    used = used + requests_of(*other);
    if (std::ranges::find_first_of(ports, other->ports, clash) != ports.end()) {
      return Rejection{"NodePorts",
                       "Predicate NodePorts failed: node(s) didn't have free ports for the "
                       "requested pod ports"};
    }
  }
  if (!newcomer.task.empty()) return std::nullopt;
  const contract::CpuAndMemory wanted = requests_of(newcomer);
  auto lack = shortage("pods", 1, std::ssize(admitted), kMostPodsOfANode);
  if (!lack) lack = shortage("cpu", wanted.cpu.count, used.cpu.count, capacity.cpu.count);
  if (!lack)
    lack = shortage("memory", wanted.memory.count, used.memory.count, capacity.memory.count);
  return lack;
}

bool has_unchecked_affinity(const kube::Pod& pod) {
  const kube::Condition* scheduled = pod.status.find_condition("PodScheduled");
  return (scheduled == nullptr || !scheduled->holds) &&
         (!pod.spec.node_selector.empty() || pod.spec.required_nodes);
}

std::optional<Rejection> check_affinity(const kube::PodSpec& pod, const kube::Meta& node) {
  const auto matches = [&](const kube::NodeTerm& term) { return term.matches(node); };
  const auto& terms = pod.required_nodes;
  if (kube::selector_of(pod.node_selector).matches(node.labels) &&
      (!terms || std::any_of(terms->begin(), terms->end(), matches))) {
    return std::nullopt;
  }
  return Rejection{
      "NodeAffinity",
      "Predicate NodeAffinity failed: node(s) didn't match Pod's node affinity/selector"};
}

std::string refusal_of(const kube::PodSpec& pod, bool allow_privileged) {
  std::vector<std::string> fields = pod.unsupported_fields;
  std::erase_if(fields, [](const std::string& path) { return path.starts_with(kEphemeralPath); });
  return explain_refusal(fields, pod.containers, allow_privileged);
}

StringMap ephemeral_refusals_of(const kube::PodSpec& pod, bool allow_privileged) {
  StringMap refusals;
  for (std::size_t i = 0; i < pod.ephemeral_containers.size(); ++i) {
    const kube::Container& container = pod.ephemeral_containers[i];
    const std::string own = fmt::format("{}[{}]", kEphemeralPath, i);
    std::vector<std::string> fields;
    for (const std::string& path : pod.unsupported_fields) {
      if (path.starts_with(own)) fields.push_back(path);
    }
    std::string refusal = explain_refusal(fields, {&container, 1}, allow_privileged);
    if (!refusal.empty()) refusals[container.name] = std::move(refusal);
  }
  return refusals;
}

Result<> check_user(const kube::SecurityContext& security, const Image& image) {
  if (!security.run_as_non_root) return {};
  if (security.run_as_user == 0) return fail("container's runAsUser breaks non-root policy");
  if (security.run_as_user) return {};
  const std::string user = image.user.substr(0, image.user.find(':'));
  const auto number = user.empty() ? 0 : parse_integer(user);
  if (number == 0) return fail("container has runAsNonRoot and image will run as root");
  if (number) return {};
  return fail(
      "container has runAsNonRoot and image has non-numeric user ({}), cannot verify user is "
      "non-root",
      user);
}

}  // namespace minion::executor
