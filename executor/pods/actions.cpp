#include "executor/pods/actions.h"

#include <netdb.h>
#include <sys/socket.h>

#include <cerrno>
#include <cstring>

#include "common/base/background.h"
#include "common/base/strings.h"
#include "common/base/within.h"

namespace minion::executor {
namespace {

using ResultKind = ActionResult::Kind;

constexpr int kMostRedirects = 10;

struct Endpoint {
  std::string host;
  int port = 0;

  std::string str() const {
    const bool is_ipv6 = host.find(':') != std::string::npos &&
                         host.find_first_not_of("0123456789abcdefABCDEF:.") == std::string::npos;
    return fmt::format("{}:{}", is_ipv6 ? "[" + host + "]" : http::escape(host), port);
  }
};

Result<Endpoint> find_endpoint(const ActionTarget& target, const kube::TcpAction& action) {
  auto port = parse_integer(action.port);
  for (const kube::ContainerPort& declared : target.spec.ports) {
    if (declared.name == action.port) port = declared.container_port;
  }
  if (!port || *port < 1 || *port > 65535) {
    return fail("the container has no port called \"{}\"", action.port);
  }
  return Endpoint{action.host.empty() ? target.pod_ip : action.host, static_cast<int>(*port)};
}

// Keeps what already has a meaning in a path and its query, and escapes the rest.
std::string request_target(std::string_view path) {
  std::string target = path.starts_with('/') ? "" : "/";
  for (const char c : path.substr(0, path.find('#'))) {
    const auto byte = static_cast<unsigned char>(c);
    target += byte > ' ' && byte < 0x7f ? std::string(1, c) : fmt::format("%{:02X}", byte);
  }
  return target;
}

// Where a redirect leads, if that is on the same host. As on a kubelet, any other is a success.
std::string local_redirect(const http::Response& response, const std::string& url) {
  std::string location = http::find_header(response.headers, "Location");
  if (response.status < 300 || response.status >= 400 || location.empty()) return "";
  const auto host_of = [](const std::string& whole) {
    const std::string rest = whole.substr(whole.find("://") + 3);
    const std::string authority = rest.substr(0, rest.find_first_of("/?#"));
    return authority.ends_with(']') ? authority : authority.substr(0, authority.rfind(':'));
  };
  if (location.starts_with("//")) location.insert(0, url.substr(0, url.find("//")));
  if (location.starts_with("http://") || location.starts_with("https://")) {
    const bool same = host_of(location) == host_of(url) && location.find('@') == std::string::npos;
    return same ? location : "";
  }
  const std::string whole = url + "/";
  const std::size_t path = whole.find('/', url.find("://") + 3);
  const std::size_t folder = std::max(path, url.substr(0, url.find('?')).rfind('/'));
  return url.substr(0, location.starts_with('/') ? path : folder) + request_target(location);
}

Task<ActionResult> get(const PodSite& site, Endpoint endpoint, const kube::HttpAction& action) {
  http::Request request{.url = fmt::format("{}://{}{}", action.tls ? "https" : "http",
                                           endpoint.str(), request_target(action.path)),
                        .headers = action.headers,
                        .timeout = 0s};
  if (http::find_header(request.headers, "User-Agent").empty()) {
    request.headers.emplace_back("User-Agent", "kube-probe/1.34");
  }
  request.headers.emplace_back("Connection", "close");
  for (int redirects = 0; redirects <= kMostRedirects; ++redirects) {
    auto stream = co_await site.prober->open(request);
    if (!stream) {
      co_return ActionResult{ResultKind::kFailure,
                             fmt::format("Get \"{}\": {}", request.url, stream.error().message)};
    }
    const http::Response head = stream->head();
    // Closing on an unread body would reset the connection, which servers log.
    std::ignore = co_await stream->read_rest(kibibytes(10));
    if (head.status >= 400) {
      co_return ActionResult{ResultKind::kBadStatus,
                             fmt::format("HTTP probe failed with statuscode: {}", head.status)};
    }
    request.url = local_redirect(head, request.url);
    if (request.url.empty()) co_return ActionResult();
  }
  co_return ActionResult{ResultKind::kFailure, "stopped after 10 redirects"};
}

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

// Gives the errno, or zero.
Task<int> try_connection(Loop& loop, const addrinfo& address) {
  const Fd socket(::socket(address.ai_family, SOCK_STREAM | SOCK_NONBLOCK | SOCK_CLOEXEC, 0));
  if (!socket) co_return errno;
  if (connect(socket.get(), address.ai_addr, address.ai_addrlen) == 0) co_return 0;
  if (errno != EINPROGRESS) co_return errno;
  Wakeup writable;
  FdWatch watch(loop, socket.get());
  watch.on_writable([&] { writable.notify(); });
  // The watch may call back early, and then connect() says that it is still under way.
  for (;;) {
    co_await writable.wait();
    if (connect(socket.get(), address.ai_addr, address.ai_addrlen) == 0) co_return 0;
    if (errno != EALREADY) co_return errno == EISCONN ? 0 : errno;
  }
}

Task<ActionResult> dial(Loop& loop, Endpoint endpoint) {
  const auto addresses = std::make_shared<Addresses>();
  auto found = look_up(endpoint, AI_NUMERICHOST, *addresses);
  if (!found) {
    auto slowly = in_background(loop, [=] { return look_up(endpoint, 0, *addresses); });
    found = co_await slowly;
  }
  if (!found) co_return ActionResult{ResultKind::kFailure, "dial tcp: " + found.error().message};
  int error = 0;
  for (const addrinfo* address = addresses->get(); address != nullptr; address = address->ai_next) {
    error = co_await try_connection(loop, *address);
    if (error == 0) co_return ActionResult();
  }
  const bool ours = error == EMFILE || error == ENFILE || error == ENOMEM;
  co_return ActionResult{
      ours ? ResultKind::kUnknown : ResultKind::kFailure,
      fmt::format("dial tcp {}: connect: {}", endpoint.str(), to_lower(std::strerror(error)))};
}

Task<ActionResult> execute(const PodSite& site, const ActionTarget& target,
                           std::vector<std::string> command, Duration timeout) {
  const auto ran = co_await site.runtime.run(target.id, command, timeout);
  if (!ran) co_return ActionResult{ResultKind::kUnknown, ran.error().message};
  if (!ran->exit_code) {
    co_return ActionResult{ResultKind::kFailure,
                           fmt::format("command timed out: \"{}\" timed out after {}",
                                       join(command, " "), format_duration(timeout))};
  }
  if (*ran->exit_code == 0) co_return ActionResult();
  co_return ActionResult{ResultKind::kFailure, std::string(trim(ran->output))};
}

}  // namespace

Task<ActionResult> perform(const PodSite& site, const ActionTarget& target,
                           const kube::Action& action, Duration timeout) {
  if (const auto* pause = std::get_if<kube::SleepAction>(&action)) {
    co_await sleep(site.loop, pause->duration);
    co_return ActionResult();
  }
  if (const auto* exec = std::get_if<kube::ExecAction>(&action)) {
    co_return co_await execute(site, target, exec->command, timeout);
  }
  const auto* web = std::get_if<kube::HttpAction>(&action);
  const auto endpoint =
      find_endpoint(target, web != nullptr ? web->target : std::get<kube::TcpAction>(action));
  if (!endpoint) co_return ActionResult{ResultKind::kUnknown, endpoint.error().message};
  auto attempt = within(site.loop, timeout,
                        web != nullptr ? get(site, *endpoint, *web) : dial(site.loop, *endpoint));
  const std::optional<ActionResult> result = co_await attempt;
  co_return result.value_or(ActionResult{
      ResultKind::kFailure,
      fmt::format("{} did not answer within {}", endpoint->str(), format_duration(timeout))});
}

}  // namespace minion::executor
