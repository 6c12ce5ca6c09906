#include "common/kube/watch.h"

#include "common/base/backoff.h"

namespace minion::kube {
namespace {

constexpr int kGone = 410;
constexpr Bytes kLargestEvent = mebibytes(8);

}  // namespace

Watch::Watch(Client& client, Query query, Handlers handlers)
    : client_(client),
      query_(std::move(query)),
      handlers_(std::move(handlers)),
      trouble_("watching " + query_.path),
      job_(client.loop(), run()) {}

const std::string& Watch::problem() const {
  return trouble_.active() ? trouble_.problem() : client_.connection().problem();
}

std::string Watch::url() const {
  return http::with_query(query_.path, {{"fieldSelector", query_.field_selector},
                                        {"labelSelector", query_.label_selector}});
}

Task<> Watch::run() {
  Backoff backoff(250ms, 10s);
  for (;;) {
    const TimePoint begun = Clock::now();
    Result<> outcome;
    if (version_.empty()) outcome = co_await list();
    if (outcome) outcome = co_await follow();

    if (!outcome && outcome.error().http_status == kGone) {
      version_.clear();
    } else if (!outcome && !is_connection_failure(outcome.error())) {
      const bool forbidden = outcome.error().http_status == 403;
      trouble_.report(fmt::format("cannot watch {}: {}{}", query_.path, outcome.error().message,
                                  forbidden ? "; apply Minion's rbac.yaml" : ""));
    }
    if (Clock::now() - begun > 30s) backoff.reset();
    co_await sleep(client_.loop(), backoff.next(random_));
  }
}

Task<Result<>> Watch::list() {
  handlers_.list_begun();
  for (std::string cursor;;) {
    const std::string page_url = http::with_query(
        url(), {{"limit", std::to_string(query_.page_size)}, {"continue", cursor}});
    const auto page = co_await client_.get(page_url);
    if (!page) co_return fail(page.error());
    for (const JsonView object : (*page)["items"].items()) handlers_.present(object);
    cursor = (*page)["metadata"]["continue"].string();
    if (cursor.empty()) {
      version_ = (*page)["metadata"]["resourceVersion"].string();
      handlers_.list_ended();
      co_return Result<>();
    }
  }
}

Task<Result<>> Watch::follow() {
  // The server ends the watch after this long, so a longer silence means that the line is dead.
  const auto seconds = 300 + static_cast<std::int64_t>(random_.below(300));
  const std::string watch_url =
      http::with_query(url(), {{"watch", "true"},
                               {"resourceVersion", version_},
                               {"allowWatchBookmarks", "true"},
                               {"timeoutSeconds", std::to_string(seconds)}});
  auto stream = co_await client_.open(watch_url, seconds * 1s + 30s);
  if (!stream) co_return fail(stream.error());
  trouble_.clear();
  for (;;) {
    const auto line = co_await stream->read_line(kLargestEvent);
    if (!line) co_return fail(line.error());
    if (line->empty()) co_return Result<>();
    if (auto handled = handle_event(*line); !handled) {
      version_.clear();
      co_return handled;
    }
  }
}

Result<> Watch::handle_event(std::string_view line) {
  const auto event = Json::parse(line);
  if (!event) return fail(event.error());
  const std::string_view type = (*event)["type"].text();
  const JsonView object = (*event)["object"];
  // An expired version, among other refusals, arrives inside a 200.
  if (type == "ERROR") {
    return fail(Error{object["message"].string(), static_cast<int>(object["code"].integer(500))});
  }
  version_ = object["metadata"]["resourceVersion"].string(version_);
  if (type == "ADDED" || type == "MODIFIED") handlers_.present(object);
  if (type == "DELETED") handlers_.deleted(object);
  return {};
}

}  // namespace minion::kube
