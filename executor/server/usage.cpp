// The handlers of the routes that monitoring systems read.
#include "common/base/metrics.h"
#include "executor/server/handlers.h"
#include "executor/stats/collector.h"

namespace minion::executor::server {
namespace {

constexpr std::size_t kDocumentPiece = 32 << 10;

// The loop gets a turn after each piece, so that a long document holds up nothing else.
Task<http::OrRefusal<>> send_document(Loop& loop, http::Exchange& exchange,
                                      std::string_view content_type, stats::Document document) {
  auto sent = co_await exchange.begin(content_type);
  while (sent) {
    const std::string piece = document.read(kDocumentPiece);
    if (piece.empty()) break;
    sent = co_await exchange.send(piece);
    co_await sleep(loop, 0s);
  }
  if (sent) sent = co_await exchange.end();
  if (!sent) log_broken_reply(sent.error());
  co_return http::OrRefusal<>();
}

stats::Detail detail_for(const RoutedRequest& request) {
  if (request.route == Route::kCadvisorMetrics) return stats::Detail::kContainers;
  const bool everything =
      request.route == Route::kStatsSummary && !is_set(request, "only_cpu_and_memory");
  return everything ? stats::Detail::kEverything : stats::Detail::kCpuAndMemory;
}

}  // namespace

Task<http::OrRefusal<>> serve_stats(const HandlerContext& context, http::Exchange& exchange,
                                    const RoutedRequest& request) {
  const auto node = co_await context.stats.read(detail_for(request));
  if (!node) co_return http::refuse(http::kServiceUnavailable, "{}", node.error().message);
  const bool as_json = request.route == Route::kStatsSummary;
  const std::string_view type = as_json ? "application/json" : Metrics::kContentType;
  const auto format = as_json                                    ? stats::summary
                      : request.route == Route::kCadvisorMetrics ? stats::cadvisor_metrics
                                                                 : stats::resource_metrics;
  co_return co_await send_document(context.loop, exchange, type, format(*node));
}

Task<http::OrRefusal<>> serve_probe_metrics(const HandlerContext& context,
                                            http::Exchange& exchange) {
  const std::vector<stats::PodProbeStats> pods = context.stats.probes();
  co_return co_await send_document(context.loop, exchange, Metrics::kContentType,
                                   stats::probe_metrics(pods));
}

Task<http::OrRefusal<>> serve_minion_metrics(const HandlerContext& context, const Options& options,
                                             http::Exchange& exchange) {
  auto text = co_await options.metrics(context.loop);
  if (!text) co_return http::refuse(http::kServiceUnavailable, "{}", text.error().message);
  const stats::ClaimStats claims = co_await context.stats.read_claims();
  stats::Document document = stats::claim_metrics(claims);
  document.append(std::move(*text));
  co_return co_await send_document(context.loop, exchange, Metrics::kContentType,
                                   std::move(document));
}

}  // namespace minion::executor::server
