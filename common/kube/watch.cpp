#include "common/kube/watch.h"

#include <cerrno>

#include "common/base/backoff.h"
#include "common/base/json_stream.h"
#include "common/base/strings.h"

namespace minion::kube {
namespace {

enum class WatchError { kStaleCache };

constexpr auto kShortestWatch = 30s;
constexpr auto kLongestWatch = 40s;
constexpr Duration kLongestSilence = 44s;

// The API promises only opaque versions, but etcd's are numbers. Gives false if either is not one.
bool is_later(std::string_view version, std::string_view other) {
  const auto other_number = parse_integer(other);
  return other_number && parse_integer(version) > other_number;
}

// `suffix` is "List" for a list, and nothing for a watch.
std::string media_type(const Query& query, std::string_view suffix) {
  if (!query.metadata_only) return "";
  return fmt::format("application/json;as=PartialObjectMetadata{};g=meta.k8s.io;v=v1", suffix);
}

}  // namespace

Watch::Watch(Client& client, Query query, Handlers handlers)
    : client_(client),
      query_(std::move(query)),
      handlers_(std::move(handlers)),
      warning_("watching " + query_.path),
      job_(client.loop(), run()) {}

const std::string& Watch::problem() const {
  if (warning_.active()) return warning_.problem();
  return client_.connection().active() ? client_.connection().problem() : outage_;
}

std::string Watch::url(const std::string& other_fields) const {
  const char* comma = query_.field_selector.empty() || other_fields.empty() ? "" : ",";
  return http::with_query(query_.path,
                          {{"fieldSelector", query_.field_selector + comma + other_fields},
                           {"labelSelector", query_.label_selector}});
}

Task<> Watch::run() {
  Backoff backoff(250ms, 10s);
  for (;;) {
    const TimePoint begun = client_.loop().now();
    Result<> outcome;
    if (std::exchange(list_wanted_, false)) list_due_ = true;
    if (list_due_) outcome = co_await catch_up();
    if (outcome) outcome = co_await follow();
    if (!outcome) note_failure(outcome.error());

    const bool lasted = client_.loop().now() - begun >= kShortestWatch;
    if (lasted) backoff.reset();
    if (!lasted || !outcome) co_await sleep(client_.loop(), backoff.next(random_));
  }
}

void Watch::note_failure(const Error& error) {
  // A server that answers 429 has not been away, and a new list would only add to its load.
  if (!error.is(Reason::kTooManyRequests)) list_due_ = true;
  if (error.is(Reason::kGone)) return;
  if (!is_connection_failure(error)) {
    const bool forbidden = error.is(Reason::kForbidden);
    return warning_.report(fmt::format("cannot watch {}: {}{}", query_.path, error.message,
                                       forbidden ? "; apply Minion's rbac.yaml" : ""));
  }
  // The client reports a lost connection, but only until any call succeeds. So the watch keeps its
  // own copy of the problem until it has caught up.
  outage_ = client_.connection().problem();
  if (!outage_.empty()) return;
  outage_ = fmt::format("lost the watch of {}: {}", query_.path, error.message);
  log::info("{}; listing again", outage_);
}

// An API server that kept running through a restore serves watches from a cache of the lost
// history. It would replay that history to us and then fall silent, so only its lists can be
// believed.
Task<Result<>> Watch::catch_up() {
  const std::string before = version_;
  std::string cached;
  if (!before.empty()) {
    // Version 0 makes the API server answer from its cache. The cache ignores `limit`, so a
    // selector on the name keeps the answer small.
    const bool named = query_.field_selector.find("metadata.name=") != std::string::npos;
    const std::string path =
        http::with_query(url(named ? "" : "metadata.name=-"), {{"resourceVersion", "0"}});
    auto listing = client_.list(path, media_type(query_, "List"), [](JsonView /*object*/) {});
    const auto few = co_await listing;
    if (!few) co_return fail(few.error());
    cached = (*few)["metadata"]["resourceVersion"].string();
  }
  const auto listed = co_await list();
  if (!listed) co_return listed;

  const bool went_back = is_later(before, version_);
  if (std::exchange(ahead_of_etcd_, false) && !went_back) {
    // Either this resource has an etcd of its own, or a restored etcd has passed our version since
    // the last check. Only in the first case is the new list's version still above the revision.
    const auto revision = co_await client_.revision(client_.loop().now());
    has_own_etcd_ = revision && parse_integer(version_) > *revision;
  }
  if (went_back) {
    log::warning("{} has gone back from version {} to {}, as after a restore of etcd", query_.path,
                 before, version_);
  }
  if (is_later(cached, version_)) {
    co_return fail(
        Error{"the API server's cache is ahead of etcd, as after a restore; restart "
              "every kube-apiserver",
              code_of(WatchError::kStaleCache)});
  }
  list_due_ = false;
  co_return Result<>();
}

Task<Result<>> Watch::list() {
  handlers_.list_begun();
  for (std::string cursor;;) {
    const std::string page_url = http::with_query(
        url(), {{"limit", std::to_string(query_.page_size)}, {"continue", cursor}});
    const auto page =
        co_await client_.list(page_url, media_type(query_, "List"), handlers_.present);
    if (!page) co_return fail(page.error());
    cursor = (*page)["metadata"]["continue"].string();
    if (cursor.empty()) {
      version_ = (*page)["metadata"]["resourceVersion"].string();
      missed_tries_ = client_.missed_tries();
      list_wanted_ = false;
      handlers_.list_ended();
      co_return Result<>();
    }
  }
}

Task<Result<>> Watch::follow() {
  const auto spread = static_cast<std::uint64_t>((kLongestWatch - kShortestWatch).count());
  const auto seconds = kShortestWatch.count() + static_cast<std::int64_t>(random_.below(spread));
  const std::string watch_url =
      http::with_query(url(), {{"watch", "true"},
                               {"resourceVersion", version_},
                               {"allowWatchBookmarks", "true"},
                               {"timeoutSeconds", std::to_string(seconds)}});
  const std::string first_version = version_;
  const TimePoint begun = client_.loop().now();
  auto stream = co_await client_.open(watch_url, kLongestSilence, media_type(query_, ""));
  if (!stream) co_return fail(stream.error());
  if (client_.missed_tries() != missed_tries_) co_return fail("the API server has been away");
  warning_.clear();
  outage_.clear();
  const TimePoint opened = client_.loop().now();
  Result<> handled;
  const auto on_event = [&](JsonView event) {
    if (handled) handled = handle_event(event);
  };
  JsonStream events({.on_document = on_event, .skips = is_managed_fields});
  for (bool ended = false; !ended;) {
    const auto bytes = co_await stream->read();
    // A connection that is closed, as by a load balancer, is no sign that the server has been away.
    if (!bytes && bytes.error().is_errno(ECONNRESET)) break;
    if (!bytes) co_return fail(bytes.error());
    ended = bytes->empty();
    const Result<> decoded = ended ? events.finish() : events.feed(*bytes);
    if (!handled || !decoded) {
      list_due_ = true;
      co_return handled ? decoded : handled;
    }
  }
  missed_tries_ = client_.missed_tries();
  // This process may have been stopped for long enough to miss a whole restore.
  if (client_.loop().now() - opened > 2 * kLongestSilence) list_due_ = true;
  // After a watch that lasted its full time, a revision that another Watch has read since it began
  // is recent enough.
  const bool in_full = client_.loop().now() - begun >= seconds * 1s;
  auto checking = in_full ? check_for_restore(first_version, begun)
                          : check_for_restore(version_, client_.loop().now());
  co_return co_await checking;
}

Task<Result<>> Watch::check_for_restore(std::string version, TimePoint seen_by) {
  if (list_due_ || has_own_etcd_) co_return Result<>();
  const auto revision = co_await client_.revision(seen_by);
  if (!revision && is_transient(revision.error())) co_return fail(revision.error());
  if (revision && parse_integer(version) > *revision) list_due_ = ahead_of_etcd_ = true;
  co_return Result<>();
}

Result<> Watch::handle_event(JsonView event) {
  const std::string_view type = event["type"].text();
  const JsonView object = event["object"];
  // An expired version, among other refusals, arrives inside a 200.
  if (type == "ERROR") {
    const Reason reason =
        decode_reason(static_cast<int>(object["code"].integer(http::kInternalServerError)), object);
    return fail(Error{object["message"].string(), code_of(reason)});
  }
  version_ = object["metadata"]["resourceVersion"].string(version_);
  if (type == "ADDED" || type == "MODIFIED") handlers_.present(object);
  if (type == "DELETED") handlers_.deleted(object);
  return {};
}

}  // namespace minion::kube
