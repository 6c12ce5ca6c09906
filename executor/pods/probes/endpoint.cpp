#include "executor/pods/probes/endpoint.h"

#include <netdb.h>

#include "common/base/background.h"
#include "common/base/strings.h"
#include "common/http/url.h"

namespace minion::executor {
namespace {

constexpr Duration kLongestConnect = 1h;  // The probe's own timeout, or the kernel's, comes first.

using Addresses = std::shared_ptr<addrinfo>;

Result<> look_up(const Endpoint& endpoint, int flags, Addresses& addresses) {
  const addrinfo hints{.ai_flags = flags | AI_NUMERICSERV, .ai_socktype = SOCK_STREAM};
  addrinfo* found = nullptr;
  const int error =
      getaddrinfo(endpoint.host.c_str(), std::to_string(endpoint.port).c_str(), &hints, &found);
  if (error != 0) return fail("lookup {}: {}", endpoint.host, gai_strerror(error));
  addresses.reset(found, freeaddrinfo);
  return {};
}

Task<Result<std::unique_ptr<http::Socket>>> connect_to(Loop& loop, const addrinfo& address) {
  Fd fd(::socket(address.ai_family, SOCK_STREAM | SOCK_NONBLOCK | SOCK_CLOEXEC, 0));
  if (!fd) co_return fail_errno("socket");
  auto socket = std::make_unique<http::Socket>(loop, std::move(fd));
  const Result<> connected =
      co_await socket->connect(address.ai_addr, address.ai_addrlen, kLongestConnect);
  if (!connected) co_return fail(connected.error());
  co_return socket;
}

}  // namespace

std::string Endpoint::url_host() const {
  const bool is_ipv6 = host.find(':') != std::string::npos &&
                       host.find_first_not_of("0123456789abcdefABCDEF:.") == std::string::npos;
  return is_ipv6 ? "[" + host + "]" : http::escape(host);
}

Task<Result<std::unique_ptr<http::Socket>>> dial(Loop& loop, Endpoint endpoint) {
  const auto addresses = std::make_shared<Addresses>();
  auto found = look_up(endpoint, AI_NUMERICHOST, *addresses);
  if (!found) {
    auto slowly = in_background(loop, [=] { return look_up(endpoint, 0, *addresses); });
    found = co_await slowly;
  }
  if (!found) co_return fail(found.error(), "dial tcp");
  std::error_code cause;
  for (const addrinfo* address = addresses->get(); address != nullptr; address = address->ai_next) {
    auto socket = co_await connect_to(loop, *address);
    if (socket) co_return socket;
    cause = socket.error().code;
  }
  co_return fail(Error{
      fmt::format("dial tcp {}: connect: {}", endpoint.str(), to_lower(cause.message())), cause});
}

}  // namespace minion::executor
