#include "executor/network/cni_network.h"

#include <linux/netlink.h>
#include <unistd.h>

#include <algorithm>

#include "common/net/netlink/links.h"
#include "common/net/pod_bridges.h"

namespace minion::executor {

namespace cni = network::cni;

CniNetwork::CniNetwork(Loop& loop, std::string directory, const NetworkOptions& options,
                       Instance instance)
    : loop_(loop),
      directory_(std::move(directory)),
      options_(options),
      instance_(std::move(instance)) {
  for (const std::string& name : list_directory(directory_).value_or(std::vector<std::string>())) {
    if (!name.ends_with(".json")) continue;
    const std::string path = directory_ + "/" + name;
    const Result<Json> json = read_file(path).and_then(Json::parse);
    if (const auto attachment = json.and_then(cni::decode_attachment)) {
      records_[ContainerId(attachment->sandbox)] = {*attachment, (*json)["owner"].string()};
    } else {
      log::warning("{} is left as it is: {}", path, attachment.error().message);
    }
  }
}

std::string CniNetwork::record_path(const ContainerId& sandbox) const {
  return fmt::format("{}/{}.json", directory_, sandbox);
}

std::optional<Ipv4> CniNetwork::address_of(const ContainerId& sandbox) const {
  const auto found = records_.find(sandbox);
  return found != records_.end() ? cni::address_in(found->second.attachment.result) : std::nullopt;
}

Result<> CniNetwork::save(Record record) {
  const ContainerId id(record.attachment.sandbox);
  const std::string text = encode_attachment(record.attachment).set("owner", record.owner).dump();
  return make_directories(directory_, 0700)
      .and_then([&] { return replace_file(record_path(id), text); })
      .map([&] { records_[id] = std::move(record); });
}

Task<SandboxResult> CniNetwork::attach(PodNetwork::Attachment attachment,
                                       std::vector<network::HostPort> ports) {
  const auto refuse = [](const Failure& failure) {
    return tl::unexpected(SandboxError{failure.value()});
  };
  const Result<Json> config = cni::load_config(options_.cni_conf_dir);
  if (!config) co_return refuse(fail(config.error(), "--pod-network=cni"));
  if (!ports.empty() && !cni::can_map_ports(*config)) {
    co_return refuse(
        fail("the pod has host ports, and no plugin of the CNI network {} has the "
             "capability portMappings; add the plugin portmap",
             (*config)["name"].text()));
  }
  for (const network::HostPort& port : ports) {
    if (!network::is_bound(port)) continue;
    const SandboxError error{{fmt::format("the host port {} is in use", port)}, port.host.port};
    co_return tl::unexpected(error);
  }
  Result<> outcome = co_await detach_pod(attachment);
  if (!outcome) co_return refuse(fail(outcome.error()));

  const kube::Meta& pod = attachment.pod->meta;
  const cni::Call call{{.sandbox = attachment.sandbox.str(),
                        .pod = {.ns = pod.ns, .name = pod.name, .uid = pod.uid},
                        .config = *config,
                        .ports = std::move(ports)},
                       attachment.network_namespace,
                       options_.cni_bin_dirs};
  outcome = co_await add(call);
  if (outcome) co_return SandboxResult();
  std::ignore = co_await detach(attachment.sandbox, attachment.network_namespace);
  co_return refuse(fail(outcome.error()));
}

// It undoes an ADD that was cut short, and frees the host ports of the pod's last sandbox.
Task<Result<>> CniNetwork::detach_pod(PodNetwork::Attachment attachment) {
  for (;;) {
    const auto earlier = std::ranges::find_if(records_, [&](const auto& entry) {
      return entry.second.attachment.pod.uid == attachment.pod->meta.uid &&
             entry.second.owner == instance_.memory_dir();
    });
    if (earlier == records_.end()) co_return Result<>();
    const std::string space =
        earlier->first == attachment.sandbox ? attachment.network_namespace : "";
    const Result<> detached = co_await detach(earlier->first, space);
    if (!detached) co_return detached;
  }
}

Task<Result<>> CniNetwork::add(cni::Call call) {
  Record record{call.attachment, instance_.memory_dir()};
  if (auto saved = save(record); !saved) co_return saved;
  const Result<Json> result = co_await cni::add(loop_, std::move(call));
  if (!result) co_return fail(result.error());
  if (!cni::address_in(*result)) co_return fail("the CNI plugins gave the pod no IPv4 address");
  announce_bridges(*result);
  record.attachment.result = *result;
  co_return save(std::move(record));
}

// So that the proxy counts the clients behind them as pods.
void CniNetwork::announce_bridges(JsonView result) const {
  auto socket = netlink::Socket::open(NETLINK_ROUTE);
  for (const std::string& name : cni::host_links_in(result)) {
    const auto link = socket ? netlink::read_link(*socket, name) : fail(socket.error());
    if (!link || link->kind != "bridge") continue;
    const Result<> announced = announce_pod_bridge(instance_.runtime_dir, name);
    if (!announced) log::warning("{}", announced.error().message);
  }
}

Task<Result<>> CniNetwork::detach(ContainerId sandbox, std::string network_namespace) {
  const auto found = records_.find(sandbox);
  if (found == records_.end()) co_return Result<>();
  const cni::Call call{found->second.attachment, std::move(network_namespace),
                       options_.cni_bin_dirs};
  const Result<> deleted = co_await cni::del(loop_, call);
  if (!deleted) co_return deleted;
  unlink(record_path(sandbox).c_str());
  records_.erase(sandbox);
  co_return deleted;
}

void CniNetwork::collect_garbage(const ContainerIndex& containers) {
  if (collector_.running()) return;
  std::vector<ContainerId> gone;
  for (const auto& [id, record] : records_) {
    const bool lives =
        record.owner == instance_.memory_dir()
            ? std::ranges::count(containers.of(record.attachment.pod.uid), id, &Container::id) > 0
            : path_exists(record.owner);
    if (!lives) gone.push_back(id);
  }
  if (!gone.empty()) collector_ = Job(loop_, detach_all(std::move(gone)));
}

Task<> CniNetwork::detach_all(std::vector<ContainerId> sandboxes) {
  Result<> outcome;
  for (const ContainerId& sandbox : sandboxes) {
    const Result<> detached = co_await detach(sandbox, "");
    if (!detached) outcome = detached;
  }
  if (outcome) co_return garbage_warning_.clear();
  garbage_warning_.report(outcome.error().message);
  // No other collection begins while this job lasts.
  co_await sleep(loop_, 1min);
}

}  // namespace minion::executor
