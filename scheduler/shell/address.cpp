#include "scheduler/shell/address.h"

#include <arpa/inet.h>
#include <linux/netlink.h>
#include <netdb.h>
#include <sys/socket.h>

#include <algorithm>
#include <array>
#include <cerrno>
#include <thread>

#include "common/base/backoff.h"
#include "common/base/files.h"
#include "common/base/log.h"

namespace minion::scheduler {
namespace {

Result<std::string> local_ip_towards(const mesos::MasterAddress& master) {
  const addrinfo hints{.ai_family = AF_INET, .ai_socktype = SOCK_DGRAM};
  addrinfo* found = nullptr;
  const std::string port = std::to_string(master.port);
  if (const int error = getaddrinfo(master.host.c_str(), port.c_str(), &hints, &found)) {
    return fail(Error{.message = gai_strerror(error),
                      .code = error == EAI_AGAIN ? errno_code(EAGAIN) : std::error_code()},
                "cannot look up {}", master.host);
  }
  const std::unique_ptr<addrinfo, void (*)(addrinfo*)> owner(found, freeaddrinfo);
  const Fd probe(socket(AF_INET, SOCK_DGRAM | SOCK_CLOEXEC, 0));
  sockaddr_in local{};
  socklen_t size = sizeof local;
  if (!probe || connect(probe.get(), found->ai_addr, found->ai_addrlen) != 0 ||
      getsockname(probe.get(), reinterpret_cast<sockaddr*>(&local), &size) != 0) {
    return fail_errno("there is no route to {}", master.host);
  }
  std::array<char, INET_ADDRSTRLEN> text{};
  return inet_ntop(AF_INET, &local.sin_addr, text.data(), text.size());
}

// Waits for a name server or a route that is not there yet, as at boot.
Result<std::string> local_ip_towards_any(const std::vector<mesos::MasterAddress>& masters) {
  Random random = Random::from_entropy();
  log::ThrottledWarning warning("finding the Mesos master");
  for (Backoff backoff(250ms, 10s);; std::this_thread::sleep_for(backoff.next(random))) {
    Result<std::string> ip;
    bool may_come = false;
    for (const mesos::MasterAddress& master : masters) {
      ip = local_ip_towards(master);
      if (ip) return ip;
      const Error& cause = ip.error();
      may_come = may_come || cause.is_errno(EAGAIN) || cause.is_errno(ENETUNREACH) ||
                 cause.is_errno(EHOSTUNREACH);
    }
    const Failure failure = fail(
        "{}; correct --mesos-master, or give --address to start without it", ip.error().message);
    if (!may_come) return failure;
    warning.report(failure.value().message);
  }
}

}  // namespace

std::vector<netlink::LinkAddress> own_addresses() {
  auto socket = netlink::Socket::open(NETLINK_ROUTE);
  if (!socket) return {};
  return netlink::list_addresses(*socket).value_or(std::vector<netlink::LinkAddress>());
}

bool is_own_address(const std::string& ip) {
  const std::optional<Ipv4> parsed = Ipv4::parse(ip);
  return parsed && (parsed->is_loopback() ||
                    std::ranges::count(own_addresses(), *parsed, &netlink::LinkAddress::ip) > 0);
}

std::vector<Ipv4> look_up(const std::string& host) {
  const addrinfo hints{.ai_family = AF_INET, .ai_socktype = SOCK_DGRAM};
  addrinfo* found = nullptr;
  if (getaddrinfo(host.c_str(), nullptr, &hints, &found) != 0) return {};
  const std::unique_ptr<addrinfo, void (*)(addrinfo*)> owner(found, freeaddrinfo);
  std::vector<Ipv4> addresses;
  for (const addrinfo* each = found; each != nullptr; each = each->ai_next) {
    addresses.push_back({ntohl(reinterpret_cast<sockaddr_in*>(each->ai_addr)->sin_addr.s_addr)});
  }
  return addresses;
}

std::string Addresses::host() const {
  const auto parsed = http::parse_host_port(advertised);
  return parsed ? parsed->host : advertised;
}

Result<Addresses> choose_addresses(const Options& options) {
  Addresses addresses{options.address, options.advertised_address};
  const bool on_every_address = options.address == "0.0.0.0" || options.address == "::";
  std::string ip = options.address;
  if (options.address.empty() || (on_every_address && addresses.advertised.empty())) {
    const auto found = local_ip_towards_any(options.masters.location.hosts);
    if (!found) return fail(found.error());
    ip = *found;
    if (ip.starts_with("127.") && addresses.advertised.empty()) {
      log::warning("only agents on this host can fetch the minion from {}; give --address", ip);
    }
  }
  if (addresses.listen_ip.empty()) addresses.listen_ip = ip;
  if (addresses.advertised.empty()) {
    const bool ipv6 = ip.find(':') != std::string::npos;
    addresses.advertised = fmt::format("{}:{}", ipv6 ? "[" + ip + "]" : ip, options.port);
  } else if (addresses.advertised.find(':') == std::string::npos) {
    addresses.advertised += fmt::format(":{}", options.port);
  }
  return addresses;
}

std::map<Ipv4, std::string> look_up_control_hosts(const Options& options, const Addresses& own,
                                                  const std::string& api_server_url) {
  std::map<Ipv4, std::string> hosts;
  const auto add = [&hosts](const std::string& host, const char* what) {
    for (const Ipv4 address : look_up(host)) hosts.emplace(address, what);
  };
  if (const auto server = http::parse_url(api_server_url)) add(server->host, "the API server");
  const MasterLocation& masters = options.masters.location;
  for (const mesos::MasterAddress& master : masters.hosts) {
    add(master.host, masters.zookeeper_path.empty() ? "a Mesos master" : "a ZooKeeper server");
  }
  add(own.host(), "the scheduler");
  return hosts;
}

}  // namespace minion::scheduler
