#include "network/pinger.h"

#include <netinet/ip.h>
#include <netinet/ip_icmp.h>

#include "common/net/sockets.h"

namespace minion::network {
namespace {

// ICMP_FILTER of <linux/icmp.h>, which cannot be included beside the C library's header.
constexpr int kIcmpFilter = 1;

struct Echo {
  iphdr ip;
  icmphdr icmp;
};

// With no payload, the header has only these words that are not zero.
std::uint16_t checksum_of(const icmphdr& echo) {
  const std::uint32_t sum = htons(echo.type << 8) + echo.un.echo.id + echo.un.echo.sequence;
  return static_cast<std::uint16_t>(~((sum & 0xffff) + (sum >> 16)));
}

}  // namespace

Result<std::unique_ptr<Pinger>> Pinger::open(Loop& loop, OnReply on_reply) {
  Fd raw(socket(AF_INET, SOCK_RAW | SOCK_NONBLOCK | SOCK_CLOEXEC, IPPROTO_ICMP));
  if (!raw || !set_option(raw, IPPROTO_IP, IP_HDRINCL, 1) ||
      !set_option(raw, SOL_RAW, kIcmpFilter, ~(1 << ICMP_ECHOREPLY))) {
    return fail_errno("cannot open a socket for pings");
  }
  return std::unique_ptr<Pinger>(new Pinger(loop, std::move(raw), std::move(on_reply)));
}

Pinger::Pinger(Loop& loop, Fd socket, OnReply on_reply)
    : socket_(std::move(socket)),
      id_(static_cast<std::uint16_t>(loop.make_random().next())),
      on_reply_(std::move(on_reply)),
      watch_(loop, socket_.get()) {
  watch_.on_readable([this] { receive(); });
}

// The kernel routes such a packet by the address that it is sent to, whatever its header says.
void Pinger::send(const Ping& ping, Ipv4 source) const {
  Echo echo{};
  echo.ip.version = IPVERSION;
  echo.ip.ihl = sizeof echo.ip / 4;
  echo.ip.ttl = IPDEFTTL;
  echo.ip.protocol = IPPROTO_ICMP;
  echo.ip.saddr = htonl(source.bits);
  echo.ip.daddr = htonl(ping.target.bits);
  echo.icmp.type = ICMP_ECHO;
  echo.icmp.un.echo = {id_, htons(ping.next_hop ? 1 : 0)};
  echo.icmp.checksum = checksum_of(echo.icmp);
  const sockaddr_in to = to_sockaddr({ping.next_hop.value_or(ping.target)});
  sendto(socket_.get(), &echo, sizeof echo, 0, reinterpret_cast<const sockaddr*>(&to), sizeof to);
}

void Pinger::receive() {
  Echo reply{};
  if (recv(socket_.get(), &reply, sizeof reply, MSG_TRUNC) != sizeof reply) return;
  if (reply.icmp.type != ICMP_ECHOREPLY || reply.icmp.un.echo.id != id_) return;
  on_reply_({ntohl(reply.ip.saddr)}, reply.icmp.un.echo.sequence != 0);
}

}  // namespace minion::network
