// kubectl logs.
#include <cerrno>

#include "common/base/race.h"
#include "executor/runtime/logs/reader.h"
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

using OpenedLog = http::OrRefusal<std::unique_ptr<LogReader>>;

OpenedLog refuse_log(const Runtime& runtime, const ContainerId& id, const Error& cause) {
  const bool removed = cause.is(RuntimeError::kNotFound) || cause.is_errno(ENOENT);
  return http::refuse(removed ? http::kBadRequest : http::kInternalServerError,
                      "unable to retrieve container logs for {}://{}: {}", runtime.name(), id,
                      cause.message);
}

Task<OpenedLog> open_files(const HandlerContext& context, ContainerLog files, LogQuery query) {
  auto log = co_await open_container_log(context.loop, files, query);
  if (!log) co_return refuse_log(context.runtime, files.id, log.error());
  co_return std::move(*log);
}

// A pod that has outlasted its containers still has their logs' files.
Task<OpenedLog> open_log(const HandlerContext& context, const PathParams& params,
                         const LogOptions& options) {
  const std::string directory = context.pod_directory(params.pod_namespace + "/" + params.pod);
  const auto container = find_pod(context.pods(), params).and_then([&](const NodePod& pod) {
    return find_log_container(pod, params.container, options.previous);
  });
  if (!container) {
    std::vector<ContainerLog> attempts;
    if (!directory.empty() && container.error().status == http::kNotFound) {
      attempts = list_container_logs(directory, params.container);
    }
    if (options.previous && !attempts.empty()) attempts.pop_back();
    if (attempts.empty()) co_return http::refuse(container.error());
    co_return co_await open_files(context, attempts.back(), options.query);
  }

  Runtime& runtime = context.runtime;
  auto log = co_await runtime.streams().logs(container->id, options.query, container->tty);
  if (log) co_return std::move(*log);
  if (!directory.empty() && log.error().is(RuntimeError::kNotFound)) {
    const auto files = find_container_log(directory, container->id);
    if (files) co_return co_await open_files(context, *files, options.query);
  }
  co_return refuse_log(runtime, container->id, log.error());
}

}  // namespace

Task<http::OrRefusal<>> serve_logs(const HandlerContext& context, http::Exchange& exchange,
                                   const RoutedRequest& request) {
  const auto options = parse_log_options(request, context.loop.wall_time());
  if (!options) co_return http::refuse(options.error());
  const auto log = co_await open_log(context, request.params, *options);
  if (!log) co_return http::refuse(log.error());
  exchange.clear_deadline();
  const auto limit = static_cast<std::size_t>(options->limit_bytes.value_or(INT64_MAX));
  Task<> copying = copy_log(**log, limit, exchange);
  Task<> leaving = exchange.until_client_leaves();
  co_await race(context.loop, std::move(copying), std::move(leaving));
  co_return http::OrRefusal<>();
}

}  // namespace minion::executor::server
