// The handler of /pods, and what all handlers share.
#include "executor/server/handlers.h"

#include "common/base/log.h"
#include "executor/server/pod_list.h"

namespace minion::executor::server {

// It encodes one pod in each turn of the loop, so that a long list holds up nothing else.
Task<http::OrRefusal<>> serve_pods(const HandlerContext& context, http::Exchange& exchange) {
  const std::vector<NodePod> pods = context.pods();
  auto sent = co_await exchange.begin("application/json");
  std::string text = R"({"kind":"PodList","apiVersion":"v1","metadata":{},"items":[)";
  for (std::size_t i = 0; sent && i < pods.size(); ++i) {
    text += encode_pod(pods[i]).dump() + (i + 1 < pods.size() ? "," : "");
    sent = co_await exchange.send(text);
    text.clear();
    co_await sleep(context.loop, 0s);
  }
  text += "]}\n";
  if (sent) sent = co_await exchange.send(text);
  if (sent) sent = co_await exchange.end();
  if (!sent) log_broken_reply(sent.error());
  co_return http::OrRefusal<>();
}

Task<> send_reply(http::Exchange& exchange, http::Reply reply) {
  reply.headers.emplace_back("X-Content-Type-Options", "nosniff");
  const auto sent = co_await exchange.reply(std::move(reply));
  if (!sent) log_broken_reply(sent.error());
}

void log_broken_reply(const Error& error) {
  log::debug("the node's API: {}", error.message);
}

}  // namespace minion::executor::server
