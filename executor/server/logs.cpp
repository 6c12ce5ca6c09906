// kubectl logs.
#include "common/base/race.h"
#include "executor/server/handlers.h"
#include "executor/server/pod_lookup.h"
#include "executor/server/stream_options.h"

namespace minion::executor::server {
namespace {

Task<> copy_log(LogReader& source, std::size_t bytes_left, http::Exchange& exchange) {
  auto outcome = co_await exchange.begin("text/plain");
  while (outcome && bytes_left > 0) {
    auto text = co_await source.read();
    if (!text) outcome = fail(text.error());
    if (!text || text->empty()) break;
    text->resize(std::min(text->size(), bytes_left));
    bytes_left -= text->size();
    outcome = co_await exchange.send(*text);
  }
  if (outcome) outcome = co_await exchange.end();
  if (!outcome) log_broken_reply(outcome.error());
}

}  // namespace

Task<http::OrRefusal<>> serve_logs(const HandlerContext& context, http::Exchange& exchange,
                                   const RoutedRequest& request) {
  const auto options = parse_log_options(request, context.loop.wall_time());
  if (!options) co_return http::refuse(options.error());
  const auto pod = find_pod(context.pods(), request.params);
  if (!pod) co_return http::refuse(pod.error());
  const auto container = find_log_container(*pod, request.params.container, options->previous);
  if (!container) co_return http::refuse(container.error());

  Runtime& runtime = context.runtime;
  const auto log = co_await runtime.streams().logs(container->id, options->query, container->tty);
  if (!log) {
    const bool removed = log.error().is(RuntimeError::kNotFound);
    co_return http::refuse(removed ? http::kBadRequest : http::kInternalServerError,
                           "unable to retrieve container logs for {}://{}: {}", runtime.name(),
                           container->id, log.error().message);
  }
  exchange.clear_deadline();
  const auto limit = static_cast<std::size_t>(options->limit_bytes.value_or(INT64_MAX));
  Task<> copying = copy_log(**log, limit, exchange);
  Task<> leaving = exchange.until_client_leaves();
  co_await race(context.loop, std::move(copying), std::move(leaving));
  co_return http::OrRefusal<>();
}

}  // namespace minion::executor::server
