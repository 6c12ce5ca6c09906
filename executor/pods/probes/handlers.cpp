#include "executor/pods/probes/handlers.h"

#include <netdb.h>
#include <sys/socket.h>

#include <cerrno>
#include <cstring>

#include "common/base/background.h"
#include "common/base/strings.h"
#include "common/base/within.h"
#include "executor/pods/probes/http_request.h"

namespace minion::executor {
namespace {

using ResultKind = HandlerResult::Kind;

constexpr int kMostRequests = 10;

struct Endpoint {
  std::string host;
  int port = 0;

  std::string url_host() const {
    const bool is_ipv6 = host.find(':') != std::string::npos &&
                         host.find_first_not_of("0123456789abcdefABCDEF:.") == std::string::npos;
    return is_ipv6 ? "[" + host + "]" : http::escape(host);
  }
  std::string str() const { return fmt::format("{}:{}", url_host(), port); }
};

Result<Endpoint> find_endpoint(const HandlerTarget& target, const kube::TcpAction& action) {
  auto port = parse_integer(action.port);
  for (const kube::ContainerPort& declared : target.spec.ports) {
    if (declared.name == action.port) port = declared.container_port;
  }
  if (!port || *port < 1 || *port > 65535) {
    return fail("the container has no port called \"{}\"", action.port);
  }
  return Endpoint{action.host.empty() ? target.pod_ip : action.host, static_cast<int>(*port)};
}

Task<HandlerResult> fetch_page(const NodeContext& node, HttpGet first) {
  std::optional<HttpGet> next = std::move(first);
  for (int sent = 0; sent < kMostRequests; ++sent) {
    const http::Request request{.url = next->url.str(), .headers = next->headers, .timeout = 0s};
    auto stream = co_await node.probe_client->open(request);
    if (!stream) {
      co_return HandlerResult{ResultKind::kFailure,
                              fmt::format("Get \"{}\": {}", request.url, stream.error().message),
                              stream.error().is_errno(EPROTO)};
    }
    const http::Response head = stream->head();
    // Closing on an unread body would reset the connection, which servers log.
    std::ignore = co_await stream->read_rest(kibibytes(10));
    if (head.status >= 400) {
      co_return HandlerResult{ResultKind::kBadStatus,
                              fmt::format("HTTP probe failed with statuscode: {}", head.status)};
    }
    next = follow_redirect(std::move(*next), head);
    if (!next) co_return HandlerResult();
  }
  co_return HandlerResult{ResultKind::kFailure, "stopped after 10 redirects"};
}

Task<HandlerResult> get(const NodeContext& node, Endpoint endpoint, const kube::HttpAction& action,
                        HandlerPurpose purpose) {
  const bool is_hook = purpose == HandlerPurpose::kHook;
  const http::Url url{action.tls ? "https" : "http", endpoint.url_host(),
                      std::to_string(endpoint.port), request_target(action.path)};
  auto request =
      first_request(url, action.headers, is_hook ? "kube-lifecycle/1.34" : "kube-probe/1.34");
  if (!request) co_return HandlerResult{ResultKind::kFailure, request.error().message};
  const HandlerResult result = co_await fetch_page(node, *request);
  if (!is_hook || !result.answered_without_tls) co_return result;
  // Kubelets once ignored a hook's scheme, so they still try HTTP, but with no credentials.
  request->url.scheme = "http";
  std::erase_if(request->headers,
                [](const auto& header) { return header.first == "Authorization"; });
  co_return co_await fetch_page(node, *request);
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

Task<HandlerResult> dial(Loop& loop, Endpoint endpoint) {
  const auto addresses = std::make_shared<Addresses>();
  auto found = look_up(endpoint, AI_NUMERICHOST, *addresses);
  if (!found) {
    auto slowly = in_background(loop, [=] { return look_up(endpoint, 0, *addresses); });
    found = co_await slowly;
  }
  if (!found) co_return HandlerResult{ResultKind::kFailure, "dial tcp: " + found.error().message};
  int error = 0;
  for (const addrinfo* address = addresses->get(); address != nullptr; address = address->ai_next) {
    error = co_await try_connection(loop, *address);
    if (error == 0) co_return HandlerResult();
  }
  const bool ours = error == EMFILE || error == ENFILE || error == ENOMEM;
  co_return HandlerResult{
      ours ? ResultKind::kUnknown : ResultKind::kFailure,
      fmt::format("dial tcp {}: connect: {}", endpoint.str(), to_lower(std::strerror(error)))};
}

Task<HandlerResult> execute(const NodeContext& node, const HandlerTarget& target,
                            std::vector<std::string> command, Duration timeout) {
  const auto ran = co_await node.runtime.containers().exec_sync(target.id, command, timeout);
  if (!ran) co_return HandlerResult{ResultKind::kUnknown, ran.error().message};
  if (!ran->exit_code) {
    co_return HandlerResult{ResultKind::kFailure,
                            fmt::format("command timed out: \"{}\" timed out after {}",
                                        join(command, " "), format_duration(timeout))};
  }
  if (*ran->exit_code == 0) co_return HandlerResult();
  co_return HandlerResult{ResultKind::kFailure, std::string(trim(ran->output))};
}

}  // namespace

Task<HandlerResult> run_handler(const NodeContext& node, const HandlerTarget& target,
                                const kube::Action& action, HandlerPurpose purpose,
                                Duration timeout) {
  if (const auto* pause = std::get_if<kube::SleepAction>(&action)) {
    co_await sleep(node.loop, pause->duration);
    co_return HandlerResult();
  }
  if (const auto* exec = std::get_if<kube::ExecAction>(&action)) {
    co_return co_await execute(node, target, exec->command, timeout);
  }
  const auto* web = std::get_if<kube::HttpAction>(&action);
  const auto endpoint =
      find_endpoint(target, web != nullptr ? web->target : std::get<kube::TcpAction>(action));
  if (!endpoint) co_return HandlerResult{ResultKind::kUnknown, endpoint.error().message};
  auto attempt =
      within(node.loop, timeout,
             web != nullptr ? get(node, *endpoint, *web, purpose) : dial(node.loop, *endpoint));
  const std::optional<HandlerResult> result = co_await attempt;
  co_return result.value_or(HandlerResult{
      ResultKind::kFailure,
      fmt::format("{} did not answer within {}", endpoint->str(), format_duration(timeout))});
}

}  // namespace minion::executor
