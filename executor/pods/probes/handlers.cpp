#include "executor/pods/probes/handlers.h"

#include <cerrno>

#include "common/base/strings.h"
#include "common/base/within.h"
#include "common/grpc/call.h"
#include "common/grpc/health.h"
#include "executor/pods/probes/endpoint.h"
#include "executor/pods/probes/http_request.h"

namespace minion::executor {
namespace {

using ResultKind = HandlerResult::Kind;

constexpr int kMostRequests = 10;
constexpr const char* kProbeAgent = "kube-probe/1.34";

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
  auto request = first_request(url, action.headers, is_hook ? "kube-lifecycle/1.34" : kProbeAgent);
  if (!request) co_return HandlerResult{ResultKind::kFailure, request.error().message};
  const HandlerResult result = co_await fetch_page(node, *request);
  if (!is_hook || !result.answered_without_tls) co_return result;
  // Kubelets once ignored a hook's scheme, so they still try HTTP, but with no credentials.
  request->url.scheme = "http";
  std::erase_if(request->headers,
                [](const auto& header) { return header.first == "Authorization"; });
  co_return co_await fetch_page(node, *request);
}

ResultKind kind_of_failure(const Error& error) {
  const bool ours = error.is_errno(EMFILE) || error.is_errno(ENFILE) || error.is_errno(ENOMEM);
  return ours ? ResultKind::kUnknown : ResultKind::kFailure;
}

Task<HandlerResult> check_port(Loop& loop, Endpoint endpoint) {
  const auto connection = co_await dial(loop, endpoint);
  if (connection) co_return HandlerResult();
  co_return HandlerResult{kind_of_failure(connection.error()), connection.error().message};
}

// In a kubelet's words.
std::string judge_health(const Result<grpc::Reply>& reply) {
  if (!reply) return "error: health rpc probe failed: " + reply.error().message;
  const std::string description = printable(reply->description);
  if (reply->code == grpc::kUnimplemented) {
    return "error: this server does not implement the grpc health protocol "
           "(grpc.health.v1.Health): " +
           description;
  }
  if (reply->code != grpc::kOk) {
    return fmt::format("error: health rpc probe failed: rpc error: code = {} desc = {}",
                       grpc::code_name(reply->code), description);
  }
  const auto status = grpc::decode_health_response(reply->message);
  if (!status) return "error: health rpc probe failed: " + status.error().message;
  return *status == grpc::kServing
             ? ""
             : fmt::format("service unhealthy (responded with \"{}\")", *status);
}

Task<HandlerResult> check_health(Loop& loop, Endpoint endpoint, std::string service) {
  const auto connection = co_await dial(loop, endpoint);
  if (!connection) {
    co_return HandlerResult{kind_of_failure(connection.error()),
                            fmt::format("failed to connect service \"{}\": {}", endpoint.str(),
                                        connection.error().message)};
  }
  const grpc::Request request{.authority = endpoint.str(),
                              .method = std::string(grpc::kHealthCheck),
                              .user_agent = kProbeAgent,
                              .message = grpc::encode_health_request(service),
                              .longest_reply = kibibytes(10)};
  const auto reply = co_await grpc::call(**connection, request);
  std::string problem = judge_health(reply);
  if (problem.empty()) co_return HandlerResult();
  co_return HandlerResult{ResultKind::kFailure, std::move(problem)};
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
  const auto* rpc = std::get_if<kube::GrpcAction>(&action);
  const auto endpoint = find_endpoint(target, web != nullptr   ? web->target
                                              : rpc != nullptr ? rpc->target
                                                               : std::get<kube::TcpAction>(action));
  if (!endpoint) co_return HandlerResult{ResultKind::kUnknown, endpoint.error().message};
  auto attempt = within(node.loop, timeout,
                        web != nullptr   ? get(node, *endpoint, *web, purpose)
                        : rpc != nullptr ? check_health(node.loop, *endpoint, rpc->service)
                                         : check_port(node.loop, *endpoint));
  const std::optional<HandlerResult> result = co_await attempt;
  co_return result.value_or(HandlerResult{
      ResultKind::kFailure,
      fmt::format("{} did not answer within {}", endpoint->str(), format_duration(timeout))});
}

}  // namespace minion::executor
