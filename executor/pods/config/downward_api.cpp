#include "executor/pods/config/downward_api.h"

#include "common/base/strings.h"

namespace minion::executor {
namespace {

// Programs read these with Go's rules, which spell control characters otherwise than JSON's do.
std::string go_quoted(std::string_view text) {
  constexpr std::string_view kSpecial = "\"\\\a\b\f\n\r\t\v";
  constexpr std::string_view kLetters = "\"\\abfnrtv";
  std::string quoted = "\"";
  for (const char c : text) {
    const auto byte = static_cast<unsigned char>(c);
    if (const std::size_t special = kSpecial.find(c); special != std::string_view::npos) {
      quoted += {'\\', kLetters[special]};
    } else if (byte < ' ' || byte == 0x7f) {
      quoted += fmt::format("\\x{:02x}", byte);
    } else {
      quoted += c;
    }
  }
  return quoted + "\"";
}

std::string quoted_lines(const StringMap& map) {
  std::vector<std::string> lines;
  for (const auto& [key, value] : map) lines.push_back(key + "=" + go_quoted(value));
  return join(lines, "\n");
}

// The KEY of "metadata.labels['KEY']".
std::optional<std::string_view> subscript(std::string_view path, std::string_view field) {
  if (!path.starts_with(field)) return std::nullopt;
  path.remove_prefix(field.size());
  if (path.size() < 4 || !path.starts_with("['") || !path.ends_with("']")) return std::nullopt;
  return path.substr(2, path.size() - 4);
}

std::string divide_rounding_up(std::int64_t amount, std::int64_t divisor) {
  return std::to_string(amount / divisor + (amount % divisor != 0 ? 1 : 0));
}

}  // namespace

Result<std::string> resolve(const PodContext& context, const kube::FieldRef& ref) {
  const kube::Pod& pod = *context.pod;
  const std::string& path = ref.path;
  if (path == "metadata.name") return pod.meta.name;
  if (path == "metadata.namespace") return pod.meta.ns;
  if (path == "metadata.uid") return pod.meta.uid.str();
  if (path == "metadata.labels") return quoted_lines(pod.meta.labels);
  if (path == "metadata.annotations") return quoted_lines(pod.meta.annotations);
  if (const auto key = subscript(path, "metadata.labels")) return pod.meta.label(*key);
  if (const auto key = subscript(path, "metadata.annotations")) return pod.meta.annotation(*key);
  if (path == "spec.nodeName") return pod.spec.node_name;
  if (path == "spec.serviceAccountName") return pod.spec.service_account;
  if (path == "status.hostIP" || path == "status.hostIPs") return context.host_ip;
  if (path == "status.podIP" || path == "status.podIPs") return context.pod_ip;
  return fail("unsupported fieldPath: {}", path);
}

Result<std::string> resolve(const PodContext& context, const kube::ResourceRef& ref,
                            std::string_view asker) {
  const std::string_view name = ref.container.empty() ? asker : ref.container;
  const kube::Container* container = context.pod->spec.find_container(name);
  if (container == nullptr) return fail("resourceFieldRef: there is no container \"{}\"", name);

  const auto [requests, limits] =
      contract::container_resources(context.pod->spec, *container, context.defaults);
  const auto cpu = [&](Millicpu amount) {
    return divide_rounding_up(amount.count, ref.divisor.thousandths);
  };
  const auto bytes = [&](Bytes amount) {
    return divide_rounding_up(amount.count, ref.divisor.units);
  };
  if (ref.resource == "requests.cpu") return cpu(requests.cpu);
  if (ref.resource == "limits.cpu") return cpu(limits.cpu.value_or(context.node_capacity.cpu));
  if (ref.resource == "requests.memory") return bytes(requests.memory);
  if (ref.resource == "limits.memory") {
    return bytes(limits.memory.value_or(context.node_capacity.memory));
  }
  if (ref.resource == "requests.ephemeral-storage") {
    return bytes(container->requests.ephemeral_storage.value_or(Bytes()));
  }
  if (ref.resource == "limits.ephemeral-storage") {
    return bytes(container->limits.ephemeral_storage.value_or(context.node_disk));
  }
  return fail("unsupported container resource: {}", ref.resource);
}

}  // namespace minion::executor
