// kubectl logs.
#include "common/docker/refusal.h"
#include "executor/server/site.h"

namespace minion::executor::server {
namespace {

Task<> copy_log(docker::Log& log, std::size_t room, Exchange& exchange, Result<>& outcome) {
  outcome = co_await exchange.begin("text/plain");
  while (outcome && room > 0) {
    auto text = co_await log.read();
    if (!text) outcome = fail(text.error());
    if (!text || text->empty()) break;
    text->resize(std::min(text->size(), room));
    room -= text->size();
    outcome = co_await exchange.send(*text);
  }
  if (outcome) outcome = co_await exchange.end();
}

}  // namespace

Task<Result<>> serve_logs(Site& site, Exchange& exchange, const Call& call) {
  const auto options = parse_log_options(call, WallClock::now());
  if (!options) co_return fail(options.error());
  const auto pod = choose_pod(site.pods(), call.target);
  if (!pod) co_return fail(pod.error());
  const auto container = choose_log(*pod, call.target.container, options->previous);
  if (!container) co_return fail(container.error());

  docker::Streams streams = site.runtime.streams();
  auto log = co_await streams.logs(container->id.str(), options->query, container->tty);
  if (!log) {
    const bool removed =
        log.error().is(docker::Refusal::kNotFound) || log.error().is(docker::Refusal::kConflict);
    co_return refusal(removed ? 400 : 500,
                      fmt::format("unable to retrieve container logs for docker://{}: {}",
                                  container->id, log.error().message));
  }
  exchange.allow_forever();
  Result<> outcome;
  const auto room = static_cast<std::size_t>(options->limit_bytes.value_or(INT64_MAX));
  Task<> copying = copy_log(*log, room, exchange, outcome);
  Task<> leaving = exchange.socket().discard_until_closed();
  co_await race(site.loop, std::move(copying), std::move(leaving));
  co_return outcome;
}

}  // namespace minion::executor::server
