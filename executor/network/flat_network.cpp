#include "executor/network/flat_network.h"

#include <netinet/in.h>
#include <unistd.h>

#include <algorithm>

#include "common/base/background.h"
#include "common/net/netlink/conntrack.h"

namespace minion::executor {
namespace {

using network::HostPort;

constexpr Duration kBetweenLinkChecks = 15s;
constexpr int kPortsVersion = 1;

std::vector<HostPort> read_ports(const std::string& path) {
  std::vector<HostPort> ports;
  const Json record = read_file(path).and_then(Json::parse).value_or(Json());
  for (const JsonView item : record["ports"].items()) {
    if (const auto port = network::decode_host_port(item)) ports.push_back(*port);
  }
  return ports;
}

Result<> write_ports(const std::string& path, const std::vector<HostPort>& ports) {
  const Json record = Json::object(
      {{"version", kPortsVersion}, {"ports", Json::array_of(ports, network::encode_host_port)}});
  return make_directories(parent_path(path)).and_then([&] {
    return replace_file(path, record.dump());
  });
}

// Policies judge only a flow's first packet, so a pod must not inherit its address's earlier flows.
Task<> forget_flows_of(Loop& loop, Ipv4 address) {
  const auto is_stale = [address](const netlink::ConntrackEntry& flow) {
    return flow.client == address || flow.reply_source == address;
  };
  auto deleting = in_background(
      loop, [is_stale] { return netlink::delete_conntrack_entries(std::nullopt, is_stale); });
  const Result<> deleted = co_await deleting;
  if (!deleted) log::warning("{} may keep old flows: {}", address, deleted.error().message);
}

}  // namespace

FlatNetwork::FlatNetwork(Loop& loop, std::string directory,
                         const std::vector<network::PodLink>& links)
    : loop_(loop),
      directory_(std::move(directory)),
      next_address_(static_cast<std::uint32_t>(loop.make_random().below(1 << 24))),
      ports_table_(loop, network::kPortsTable, [this] { repair_due_.notify(); }) {
  for (const network::PodLink& link : links) {
    const ContainerId id(link.sandbox);
    sandboxes_[id] = {link, read_ports(record_path(id)), true};
  }
}

std::string FlatNetwork::record_path(const ContainerId& sandbox) const {
  return fmt::format("{}/{}.json", directory_, sandbox);
}

void FlatNetwork::set_home(const network::Mesh::Home& home, Ipv4 node_ip,
                           std::function<void(const kube::Uid&)> address_lost) {
  if (home_ == home) return;
  if (!home_) {
    remove_stale_records();
    job_ = Job(loop_, maintain());
  }
  home_ = home;
  node_ip_ = node_ip;
  address_lost_ = std::move(address_lost);
  for (const auto& [id, sandbox] : sandboxes_) {
    if (!sandbox.attached || address_of(id)) continue;
    log::warning("this node's range is now {}, so the pod at {} is restarted", home.range,
                 sandbox.link.address);
    address_lost_(sandbox.link.pod);
  }
}

// They are those of pods that Mesos killed, or of before a reboot.
void FlatNetwork::remove_stale_records() const {
  for (const std::string& name : list_directory(directory_).value_or(std::vector<std::string>())) {
    if (!sandboxes_.contains(ContainerId(name.substr(0, name.find('.'))))) {
      unlink((directory_ + "/" + name).c_str());
    }
  }
}

// A host that has only one address in the range has left the flat network, and its pods stay on it.
std::optional<Ipv4> FlatNetwork::address_of(const ContainerId& sandbox) const {
  const auto found = sandboxes_.find(sandbox);
  if (found == sandboxes_.end() || !found->second.attached) return std::nullopt;
  const Ipv4 address = found->second.link.address;
  if (home_ && home_->range.length < 32 && !home_->range.contains(address)) return std::nullopt;
  return address;
}

bool FlatNetwork::is_taken(const HostPort& port) const {
  const auto clashes = [&](const HostPort& other) { return other.clashes_with(port); };
  return network::is_bound(port) || std::ranges::any_of(sandboxes_, [&](const auto& entry) {
           return std::ranges::any_of(entry.second.ports, clashes);
         });
}

Task<SandboxResult> FlatNetwork::attach(PodNetwork::Attachment attachment,
                                        std::vector<HostPort> ports, std::set<Ipv4> taken,
                                        Admit admit) {
  const ContainerId& id = attachment.sandbox;
  const kube::Uid& pod = attachment.pod->meta.uid;
  const Result<> cleared = co_await detach_pod(pod);
  if (!cleared) co_return tl::unexpected(SandboxError{cleared.error()});
  if (!ports.empty()) co_await drop_vanished_links();
  for (const HostPort& port : ports) {
    if (!is_taken(port)) continue;
    const SandboxError error{{fmt::format("the host port {} is in use", port)}, port.host.port};
    co_return tl::unexpected(error);
  }
  sandboxes_[id] = {{.sandbox = id.str(), .pod = pod}, ports};
  const network::LinkRequest request{.network_namespace = attachment.network_namespace,
                                     .range = home_->range,
                                     .mtu = home_->mtu,
                                     .first_try = next_address_++,
                                     .taken = std::move(taken),
                                     .has_host_ports = !ports.empty()};
  const Result<> connected = co_await connect(id, request, std::move(admit));
  if (connected) co_return SandboxResult();
  std::ignore = co_await detach(id);
  co_return tl::unexpected(SandboxError{connected.error()});
}

// A pod's new sandbox starts before its old one is removed, and needs the same host ports.
Task<Result<>> FlatNetwork::detach_pod(kube::Uid pod) {
  for (;;) {
    const auto earlier = std::ranges::find_if(
        sandboxes_, [&](const auto& entry) { return entry.second.link.pod == pod; });
    if (earlier == sandboxes_.end()) co_return Result<>();
    const Result<> detached = co_await detach(earlier->first);
    if (!detached) co_return detached;
  }
}

Task<Result<>> FlatNetwork::connect(ContainerId id, network::LinkRequest request, Admit admit) {
  const Error removed{"the sandbox has been removed"};
  auto adding = compute_in_background<Ipv4>(loop_, [request] { return add_pod_link(request); });
  const Result<Ipv4> address = co_await adding;
  if (!address) co_return fail(address.error());
  next_address_ = network::first_try_after(*address, request.range);
  if (!sandboxes_.contains(id)) co_return fail(removed);
  sandboxes_.at(id).link.address = *address;
  const Sandbox sandbox = sandboxes_.at(id);

  Result<> outcome = co_await admit(*address);
  if (outcome) co_await forget_flows_of(loop_, *address);
  if (outcome && !sandbox.ports.empty()) {
    outcome = write_ports(record_path(id), sandbox.ports);
    if (outcome) outcome = co_await publish_ports();
    co_await forget_udp_flows(sandbox);
  }
  if (!outcome) co_return outcome;
  auto claiming = in_background(loop_, [link = sandbox.link] { return claim_pod_link(link); });
  outcome = co_await claiming;
  if (!outcome) co_return outcome;
  if (!sandboxes_.contains(id)) co_return fail(removed);
  sandboxes_.at(id).attached = true;
  co_return outcome;
}

Task<Result<>> FlatNetwork::detach(ContainerId sandbox) {
  const auto found = sandboxes_.find(sandbox);
  if (found == sandboxes_.end()) co_return Result<>();
  const Sandbox leaving = found->second;
  auto removing = in_background(loop_, [link = leaving.link] { return remove_pod_link(link); });
  const Result<> removed = co_await removing;
  if (!removed) co_return removed;
  sandboxes_.erase(sandbox);
  if (leaving.ports.empty()) co_return removed;
  unlink(record_path(sandbox).c_str());
  // A failure is reported, and mended by the next repair.
  if (home_) std::ignore = co_await publish_ports();
  co_await forget_udp_flows(leaving);
  co_return removed;
}

Task<Result<>> FlatNetwork::publish_ports() {
  const auto permit = co_await one_writer_.acquire();
  network::PublishedPorts published;
  for (const auto& [id, sandbox] : sandboxes_) {
    if (sandbox.ports.empty() || sandbox.link.address == Ipv4()) continue;
    published[sandbox.link.address] = sandbox.ports;
  }
  network::FirewallRules rules = port_rules(published);
  Result<> written;
  if (published.empty()) {
    co_await ports_table_.remove(std::move(rules.iptables));
  } else {
    written = co_await ports_table_.write(std::move(rules));
  }
  written ? ports_warning_.clear() : ports_warning_.report(written.error().message);
  co_return written;
}

// A UDP flow never closes, so a client that keeps sending would never meet a changed rule.
Task<> FlatNetwork::forget_udp_flows(Sandbox sandbox) {
  std::erase_if(sandbox.ports,
                [](const HostPort& port) { return port.ip_protocol != IPPROTO_UDP; });
  if (sandbox.ports.empty()) co_return;
  const auto is_stale = [sandbox, node_ip = node_ip_](const netlink::ConntrackEntry& flow) {
    const Address backend{flow.reply_source, flow.reply_port};
    return std::ranges::any_of(sandbox.ports, [&](const HostPort& port) {
      return backend == Address{sandbox.link.address, port.pod_port} ||
             backend == Address{port.host.ip == Ipv4() ? node_ip : port.host.ip, port.host.port};
    });
  };
  auto deleting = in_background(
      loop_, [is_stale] { return netlink::delete_conntrack_entries(IPPROTO_UDP, is_stale); });
  const Result<> deleted = co_await deleting;
  if (!deleted) log::warning("UDP flows may not follow a host port: {}", deleted.error().message);
}

Task<> FlatNetwork::maintain() {
  for (;;) {
    if (!sandboxes_.empty()) co_await drop_vanished_links();
    std::ignore = co_await publish_ports();
    // The pause keeps this from fighting another program over the table in a tight loop.
    co_await sleep(loop_, 1s);
    co_await repair_due_.wait_at_most(loop_, kBetweenLinkChecks);
  }
}

Task<> FlatNetwork::drop_vanished_links() {
  // One that is attached meanwhile may be missing from the list.
  std::map<ContainerId, Ipv4> missing;
  for (const auto& [id, sandbox] : sandboxes_) {
    if (sandbox.attached) missing[id] = sandbox.link.address;
  }
  auto listing =
      compute_in_background<std::vector<network::PodLink>>(loop_, network::list_pod_links);
  const auto links = co_await listing;
  if (!links) co_return;
  for (const network::PodLink& link : *links) missing.erase(ContainerId(link.sandbox));
  for (const auto& [id, address] : missing) {
    const auto found = sandboxes_.find(id);
    if (found == sandboxes_.end() || found->second.link.address != address) continue;
    // A list can skip a link while others come and go, so each is also asked for by its name.
    if (network::has_pod_link(found->second.link)) continue;
    address_lost_(found->second.link.pod);
    unlink(record_path(id).c_str());
    sandboxes_.erase(found);
  }
}

}  // namespace minion::executor
