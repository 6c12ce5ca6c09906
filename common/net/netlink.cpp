#include "common/net/netlink.h"

#include <linux/netlink.h>
#include <sys/socket.h>

#include <array>
#include <cerrno>

namespace minion::netlink {
namespace {

// The kernel makes no datagram larger.
constexpr std::size_t kLargestDatagram = 32768;

std::size_t padded(std::size_t length) {
  return (length + 3) & ~std::size_t{3};
}

Failure kernel_error(int number) {
  return fail(Error{.message = std::strerror(number), .code = errno_code(number)});
}

}  // namespace

std::string_view read_text(std::string_view bytes) {
  return bytes.substr(0, bytes.find('\0'));
}

std::string attribute(int type, std::string_view value) {
  const nlattr header{static_cast<std::uint16_t>(sizeof header + value.size()),
                      static_cast<std::uint16_t>(type)};
  std::string bytes(bytes_of(header));
  bytes += value;
  bytes.resize(padded(bytes.size()));
  return bytes;
}

std::string_view find_attribute(std::string_view attributes, int type) {
  for (;;) {
    const auto header = read_as<nlattr>(attributes);
    if (header.nla_len < sizeof header || header.nla_len > attributes.size()) return {};
    if ((header.nla_type & NLA_TYPE_MASK) == type) {
      return attributes.substr(sizeof header, header.nla_len - sizeof header);
    }
    attributes.remove_prefix(std::min(attributes.size(), padded(header.nla_len)));
  }
}

Result<Socket> Socket::open(int protocol) {
  Fd fd(socket(AF_NETLINK, SOCK_RAW | SOCK_CLOEXEC, protocol));
  const sockaddr_nl self{.nl_family = AF_NETLINK};
  if (!fd || bind(fd.get(), reinterpret_cast<const sockaddr*>(&self), sizeof self) != 0) {
    return fail_errno("cannot open a netlink socket");
  }
  return Socket(std::move(fd));
}

Result<> Socket::request(int type, int flags, std::string_view payload) {
  return exchange(type, flags | NLM_F_ACK, payload, [](const Message& /*echo*/) {});
}

Result<> Socket::ask(int type, std::string_view payload, const Visitor& visit) {
  return exchange(type, NLM_F_ACK, payload, visit);
}

Result<> Socket::dump(int type, std::string_view payload, const Visitor& visit) {
  return exchange(type, NLM_F_DUMP, payload, visit);
}

Result<> Socket::exchange(int type, int flags, std::string_view payload, const Visitor& visit) {
  const nlmsghdr header{.nlmsg_len = static_cast<std::uint32_t>(sizeof header + payload.size()),
                        .nlmsg_type = static_cast<std::uint16_t>(type),
                        .nlmsg_flags = static_cast<std::uint16_t>(flags | NLM_F_REQUEST)};
  const std::string bytes = std::string(bytes_of(header)).append(payload);
  if (send(fd(), bytes.data(), bytes.size(), 0) < 0) return kernel_error(errno);
  for (;;) {
    const Result<bool> ended = receive(0, visit);
    if (!ended) return fail(ended.error());
    if (*ended) return {};
  }
}

// Reads one datagram, and says whether it ends an answer.
Result<bool> Socket::receive(int flags, const Visitor& visit) {
  std::array<char, kLargestDatagram> buffer;
  const ssize_t size = recv(fd(), buffer.data(), buffer.size(), flags);
  if (size < 0) return errno == EINTR ? Result<bool>(false) : kernel_error(errno);
  for (std::string_view rest(buffer.data(), static_cast<std::size_t>(size));;) {
    const auto header = read_as<nlmsghdr>(rest);
    if (header.nlmsg_len < sizeof header || header.nlmsg_len > rest.size()) return false;
    const std::string_view payload = rest.substr(sizeof header, header.nlmsg_len - sizeof header);
    if (header.nlmsg_type == NLMSG_ERROR || header.nlmsg_type == NLMSG_DONE) {
      const int code = read_as<int>(payload);
      return code < 0 ? kernel_error(-code) : Result<bool>(true);
    }
    visit({header.nlmsg_type, payload});
    rest.remove_prefix(std::min(rest.size(), padded(header.nlmsg_len)));
  }
}

Result<> Socket::subscribe(int group, Bytes buffer) {
  // Where this is refused the buffer stays small, and read_notifications() reports what is lost.
  const int size = static_cast<int>(buffer.count);
  setsockopt(fd(), SOL_SOCKET, SO_RCVBUFFORCE, &size, sizeof size);
  if (setsockopt(fd(), SOL_NETLINK, NETLINK_ADD_MEMBERSHIP, &group, sizeof group) != 0) {
    return kernel_error(errno);
  }
  return {};
}

Result<> Socket::read_notifications(const Visitor& visit) {
  Result<> outcome;
  for (;;) {
    const Result<bool> read = receive(MSG_DONTWAIT, visit);
    if (read) continue;
    if (read.error().is_errno(EAGAIN)) return outcome;
    outcome = fail(read.error());
    if (!read.error().is_errno(ENOBUFS)) return outcome;
  }
}

}  // namespace minion::netlink
