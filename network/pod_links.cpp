#include "network/pod_links.h"

#include <fcntl.h>

#include <cerrno>
#include <charconv>

#include "common/base/files.h"
#include "common/base/strings.h"
#include "common/contract/pod_network.h"
#include "common/net/netlink/addresses.h"
#include "common/net/netlink/routing.h"
#include "network/sysctl.h"
#include "network/tunnel.h"

namespace minion::network {
namespace {

constexpr const char* kLinkInPod = "eth0";
constexpr std::string_view kAliasVersion = "v1";

std::string pod_link_name(Ipv4 address) {
  return fmt::format("{}{:08x}", contract::kPodLinkPrefix, address.bits);
}

std::string alias_of(const PodLink& link) {
  return fmt::format("{} {} {}", kAliasVersion, link.sandbox, link.pod);
}

std::optional<PodLink> decode_pod_link(const netlink::Link& link) {
  const std::vector<std::string> words = split(link.alias, ' ');
  if (!link.name.starts_with(contract::kPodLinkPrefix) || words.size() != 3 ||
      words[0] != kAliasVersion) {
    return std::nullopt;
  }
  Ipv4 address;
  std::from_chars(&link.name[contract::kPodLinkPrefix.size()], &link.name[link.name.size()],
                  address.bits, 16);
  if (link.name != pod_link_name(address)) return std::nullopt;
  return PodLink{address, words[1], kube::Uid(words[2])};
}

class LinkMaker {
 public:
  LinkMaker(const LinkRequest& request, const Fd& space, netlink::Socket host, netlink::Socket pod)
      : request_(request),
        space_(space),
        router_(own_address_in(request.range)),
        host_(std::move(host)),
        pod_(std::move(pod)) {}

  Result<Ipv4> make() {
    if (auto removed = remove_earlier_link(); !removed) return fail(removed.error());
    Result<Ipv4> address = add_pair();
    if (!address) return address;
    const auto outer = netlink::read_link(host_, pod_link_name(*address));
    if (!outer) return fail(outer.error());
    const Result<> set =
        set_up_host_end(*outer, *address).and_then([&] { return set_up_pod_end(*address); });
    if (set) return address;
    std::ignore = netlink::delete_link(host_, outer->index);
    return fail(set.error(), "cannot set the link {} up", outer->name);
  }

 private:
  Result<> remove_earlier_link() {
    const auto inner = netlink::read_link(pod_, kLinkInPod);
    if (!inner) return inner.error().is_errno(ENODEV) ? Result<>() : fail(inner.error());
    const auto outer = netlink::read_link(host_, inner->peer);
    if (!outer || !outer->name.starts_with(contract::kPodLinkPrefix) ||
        outer->peer != inner->index) {
      return fail("the sandbox already has a link {}, which Minion did not make", kLinkInPod);
    }
    return netlink::delete_link(host_, outer->index);
  }

  // Pods get the addresses between the router's and the range's last.
  Result<Ipv4> add_pair() {
    const std::uint32_t count = request_.range.last().bits - router_.bits - 1;
    for (std::uint32_t tried = 0; tried < count; ++tried) {
      const Ipv4 address{router_.bits + 1 + (request_.first_try % count + tried) % count};
      if (request_.taken.contains(address)) continue;
      const Result<> added = netlink::add_link(
          host_, netlink::Veth{pod_link_name(address), mac_for(address), kLinkInPod, space_.get()});
      if (added) return address;
      if (!added.error().is_errno(EEXIST)) return fail(added.error(), "cannot make a veth pair");
    }
    return fail("all {} addresses of this node's range {} are in use; give nodes larger ranges",
                count, request_.range);
  }

  Result<> set_up_host_end(const netlink::Link& link, Ipv4 address) {
    // A host that listens to router advertisements would take a pod for its IPv6 router.
    Result<> outcome = set_net_sysctl(fmt::format("ipv6/conf/{}/disable_ipv6", link.name), "1");
    if (!outcome && !outcome.error().is_errno(ENOENT)) return outcome;
    outcome = netlink::set_up(host_, link.index, request_.mtu).and_then([&] {
      return netlink::add_address(host_, {link.index, router_, {address, 32}});
    });
    if (!outcome || !request_.has_host_ports) return outcome;
    const netlink::Route marker{.destination = {marker_of(address), 32},
                                .protocol = RTPROT_STATIC,
                                .table = RT_TABLE_LOCAL,
                                .type = RTN_LOCAL,
                                .interface = link.index};
    // With this the host ports work on 127.0.0.1 too.
    return set_net_sysctl(fmt::format("ipv4/conf/{}/route_localnet", link.name), "1").and_then([&] {
      return netlink::add_route(host_, marker, NLM_F_APPEND);
    });
  }

  Result<> set_up_pod_end(Ipv4 address) {
    const auto link = netlink::read_link(pod_, kLinkInPod);
    if (!link) return fail(link.error());
    const netlink::Route to_router{
        .destination = {router_, 32}, .protocol = RTPROT_STATIC, .interface = link->index};
    const netlink::Route to_all{
        .protocol = RTPROT_STATIC, .gateway = router_, .interface = link->index};
    return netlink::set_up(pod_, link->index, request_.mtu)
        .and_then([&] {
          return netlink::add_address(pod_, {link->index, address, {address, 32}});
        })
        .and_then([&] { return netlink::add_route(pod_, to_router, NLM_F_EXCL); })
        .and_then([&] { return netlink::add_route(pod_, to_all, NLM_F_EXCL); });
  }

  const LinkRequest& request_;
  const Fd& space_;
  const Ipv4 router_;
  netlink::Socket host_;
  netlink::Socket pod_;
};

}  // namespace

Result<std::vector<PodLink>> list_pod_links() {
  auto socket = netlink::Socket::open(NETLINK_ROUTE);
  if (!socket) return fail(socket.error());
  return netlink::list_links(*socket).map([](const std::vector<netlink::Link>& links) {
    std::vector<PodLink> found;
    for (const netlink::Link& link : links) {
      if (auto decoded = decode_pod_link(link)) found.push_back(std::move(*decoded));
    }
    return found;
  });
}

bool has_pod_link(const PodLink& link) {
  auto socket = netlink::Socket::open(NETLINK_ROUTE);
  if (!socket) return true;
  const auto found = netlink::read_link(*socket, pod_link_name(link.address));
  return found ? found->alias == alias_of(link) : !found.error().is_errno(ENODEV);
}

Result<Ipv4> add_pod_link(const LinkRequest& request) {
  const auto space = open_file(request.network_namespace, O_RDONLY);
  if (!space) return fail(space.error());
  auto host = netlink::Socket::open(NETLINK_ROUTE);
  if (!host) return fail(host.error());
  auto pod = netlink::Socket::open_in(space->get(), NETLINK_ROUTE);
  if (!pod) return fail(pod.error(), "{}", request.network_namespace);
  return LinkMaker(request, *space, std::move(*host), std::move(*pod)).make();
}

std::uint32_t first_try_after(Ipv4 given, const Subnet& range) {
  return given.bits - own_address_in(range).bits;
}

Result<> claim_pod_link(const PodLink& link) {
  auto socket = netlink::Socket::open(NETLINK_ROUTE);
  if (!socket) return fail(socket.error());
  const std::string name = pod_link_name(link.address);
  const Result<> claimed = netlink::read_link(*socket, name).and_then([&](const auto& found) {
    return netlink::set_alias(*socket, found.index, alias_of(link));
  });
  return claimed ? claimed : fail(claimed.error(), "cannot claim the link {}", name);
}

Result<> remove_pod_link(const PodLink& link) {
  auto socket = netlink::Socket::open(NETLINK_ROUTE);
  if (!socket) return fail(socket.error());
  const std::string name = pod_link_name(link.address);
  const Result<> removed = netlink::read_link(*socket, name).and_then([&](const auto& found) {
    return found.alias == alias_of(link) ? netlink::delete_link(*socket, found.index) : Result<>();
  });
  if (removed || removed.error().is_errno(ENODEV)) return {};
  return fail(removed.error(), "cannot remove the link {}", name);
}

Ipv4 marker_of(Ipv4 pod) {
  return {0xf0000000 | (pod.bits & 0x00ffffff)};
}

}  // namespace minion::network
