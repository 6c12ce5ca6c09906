// The handlers of the routes that are about the whole node, and what all handlers share.
#include "executor/server/handlers.h"

#include "common/base/log.h"
#include "common/base/metrics.h"
#include "executor/server/pod_list.h"
#include "executor/server/stats_provider.h"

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

Task<http::OrRefusal<>> serve_stats(StatsProvider& stats, http::Exchange& exchange, Route route) {
  const NodeStats node = co_await stats.read();
  const bool as_json = route == Route::kStatsSummary;
  const std::string text = as_json ? stats_summary(node).dump() + "\n" : resource_metrics(node);
  const std::string_view type = as_json ? "application/json" : "text/plain; version=0.0.4";
  auto sent = co_await exchange.begin(type);
  if (sent) sent = co_await exchange.send(text);
  if (sent) sent = co_await exchange.end();
  if (!sent) log_broken_reply(sent.error());
  co_return http::OrRefusal<>();
}

Task<http::OrRefusal<>> serve_minion_metrics(const HandlerContext& context, const Options& options,
                                             http::Exchange& exchange) {
  auto text = co_await options.metrics(context.loop);
  if (!text) co_return http::refuse(http::kServiceUnavailable, "{}", text.error().message);
  http::Reply reply{.body = std::move(*text), .content_type = Metrics::kContentType};
  co_await send_reply(exchange, std::move(reply));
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
