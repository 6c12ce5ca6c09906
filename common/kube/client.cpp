#include "common/kube/client.h"

#include <cerrno>

#include "common/base/background.h"
#include "common/base/backoff.h"
#include "common/base/json_stream.h"
#include "common/base/strings.h"

namespace minion::kube {
namespace {

constexpr int kMostTries = 4;
constexpr Duration kLongestRetryAfter = 60s;
constexpr Duration kCredentialsLifetime = 1min;
constexpr Duration kLongestWaitForKubeconfig = 1s;

// The second try waits longer, in case it is the server that is slow and not the connection.
constexpr Duration kFirstHeartbeatTimeout = 4s;
constexpr Duration kSecondHeartbeatTimeout = 10s;
constexpr std::string_view kLeaseGroup = "/apis/coordination.k8s.io/";

// A list's resourceVersion is etcd's revision. This list costs etcd a single key, and every part of
// Minion has the right to read it.
constexpr const char* kRevisionProbe =
    "/api/v1/namespaces/default/services?fieldSelector=metadata.name%3Dkubernetes";

http::Request read_request(std::string path, std::string accept) {
  http::Request request{.url = std::move(path)};
  if (!accept.empty()) request.headers.emplace_back("Accept", std::move(accept));
  return request;
}

http::Request write_request(std::string method, std::string path, const Json& body,
                            std::string type = "application/json") {
  return {.method = std::move(method),
          .url = std::move(path),
          .headers = {{"Content-Type", std::move(type)}},
          .body = body.dump()};
}

Error refusal(const http::Response& response) {
  const Json status = Json::parse(response.body).value_or(Json());
  std::string message = status["message"].string(trim(response.body));
  if (message.empty()) message = fmt::format("HTTP status {}", response.status);
  return {.message = printable(message, 1024),
          .code = code_of(decode_reason(response.status, status))};
}

std::optional<Duration> retry_after(const http::Response& response) {
  if (response.status != http::kTooManyRequests && response.status < http::kInternalServerError)
    return std::nullopt;
  const auto seconds = parse_integer(http::find_header(response.headers, "Retry-After"));
  if (!seconds) return std::nullopt;
  return std::clamp<std::int64_t>(*seconds, 0, kLongestRetryAfter / 1s) * 1s;
}

}  // namespace

bool is_managed_fields(std::string_view parent, std::string_view key) {
  return key == "managedFields" && parent == "metadata";
}

bool is_transient(const Error& error) {
  return is_connection_failure(error) || error.is(Reason::kTooManyRequests) ||
         error.is(Reason::kServerError);
}

bool is_connection_failure(const Error& error) {
  return !error.code || error.as<std::errc>() || error.is(Reason::kUnauthorized);
}

Client::Client(Loop& loop, Config config, const http::MakeTransport& make_transport)
    : loop_(loop),
      config_(std::move(config)),
      http_(make_transport({.tls = config_.tls, .proxy_url = config_.proxy_url})) {}

Task<Result<Json>> Client::get(std::string path, std::string accept) {
  return call(read_request(std::move(path), std::move(accept)));
}

Task<Result<Json>> Client::list(std::string path, std::string accept,
                                std::function<void(JsonView)> on_object) {
  return call(read_request(std::move(path), std::move(accept)), Kind::kOrdinary,
              std::move(on_object));
}

Task<Result<Json>> Client::create(std::string path, const Json& object) {
  return call(write_request("POST", std::move(path), object));
}

Task<Result<Json>> Client::replace(std::string path, const Json& object) {
  return call(write_request("PUT", std::move(path), object));
}

Task<Result<Json>> Client::patch(std::string path, PatchType type, const Json& patch) {
  const char* name = type == PatchType::kMerge       ? "merge-patch+json"
                     : type == PatchType::kStrategic ? "strategic-merge-patch+json"
                                                     : "apply-patch+yaml";
  return call(write_request("PATCH", std::move(path), patch, fmt::format("application/{}", name)));
}

Task<Result<Json>> Client::remove(std::string path, const Json& options) {
  return call(write_request("DELETE", std::move(path), options));
}

Task<Result<http::Stream>> Client::open(std::string path, Duration silence, std::string accept) {
  http::Request request = read_request(std::move(path), std::move(accept));
  request.timeout = silence;
  return open_with_retries(std::move(request), Kind::kStream);
}

Task<Result<std::int64_t>> Client::revision(TimePoint since) {
  if (revision_asked_at_ >= since) co_return revision_;
  const TimePoint asked_at = loop_.now();
  auto asking = call({.url = kRevisionProbe}, Kind::kHeartbeat);
  const auto list = co_await asking;
  if (!list) co_return fail(list.error());
  const auto found = (*list)["metadata"]["resourceVersion"].optional_integer();
  if (!found) co_return fail("the API server's list has no numeric resourceVersion");
  revision_ = *found;
  revision_asked_at_ = asked_at;
  co_return revision_;
}

void Client::limit_rate(int per_second, int burst) {
  call_interval_ = Duration(1s) / per_second;
  burst_ = burst;
}

Duration Client::reserve_call() {
  const TimePoint now = loop_.now();
  next_call_at_ = std::max(next_call_at_, now - call_interval_ * burst_) + call_interval_;
  return next_call_at_ - now;
}

// Tokens and certificates are rotated by rewriting their files. Those may be on a file system that
// has stopped answering, so one thread at a time reads them, and no call waits long for it.
Task<> Client::refresh_credentials() {
  config_read_at_ = loop_.now();
  if (config_.path.empty()) co_return;
  if (!kubeconfig_reader_.running()) kubeconfig_reader_ = Job(loop_, read_kubeconfig());
  Timer deadline(loop_);
  deadline.after(kLongestWaitForKubeconfig, [this] { kubeconfig_read_.notify_all(); });
  while (kubeconfig_reader_.running() && deadline.pending()) co_await kubeconfig_read_.wait();
}

Task<> Client::read_kubeconfig() {
  auto reading =
      compute_in_background<Config>(loop_, [path = config_.path] { return load_kubeconfig(path); });
  auto fresh = co_await reading;
  kubeconfig_read_.notify_all();
  // A file that is being replaced cannot be read for a moment; the old credentials serve till then.
  if (!fresh) co_return;
  if (fresh->tls != config_.tls || fresh->token != config_.token) {
    ++rotations_;
    credentials_ = fresh->credentials();
  }
  config_ = std::move(*fresh);
  http_->set_tls(config_.tls);
}

Error Client::connection_failed(Error error) {
  if (error.is(Reason::kUnauthorized)) {
    error.message =
        fmt::format("the API server at {} does not accept the credentials in {}; renew them",
                    config_.server, config_.path);
  } else {
    error.message = fmt::format(
        "cannot reach the API server at {}: {}; check that it runs, and "
        "the cluster's entry in {}",
        config_.server, error.message, config_.path);
  }
  connection_.report(error.message);
  return error;
}

Task<Result<http::Stream>> Client::open_with_retries(http::Request request, Kind kind) {
  if (kind == Kind::kHeartbeat) request.timeout = kFirstHeartbeatTimeout;
  Backoff backoff(200ms, 5s);
  for (int tries = 1;; ++tries) {
    const Duration delay = kind == Kind::kStream ? Duration() : reserve_call();
    if (delay > 0s) co_await sleep(loop_, delay);
    if (loop_.now() >= config_read_at_ + kCredentialsLifetime) co_await refresh_credentials();
    http::Request attempt = request;
    attempt.url.insert(0, config_.server);
    if (http::find_header(attempt.headers, "Accept").empty()) {
      attempt.headers.emplace_back("Accept", "application/json");
    }
    if (!config_.token.empty()) {
      attempt.headers.emplace_back("Authorization", "Bearer " + config_.token);
    }

    const int rotations_when_sent = rotations_;
    auto stream = co_await http_->open(std::move(attempt));
    if (!stream && stream.error().is_errno(ETIMEDOUT) && kind == Kind::kHeartbeat &&
        request.timeout == kFirstHeartbeatTimeout && tries < kMostTries) {
      log::info("the API server gave {}; trying a new connection", stream.error().message);
      request.timeout = kSecondHeartbeatTimeout;
      continue;
    }
    if (stream && stream->head().status == http::kUnauthorized) {
      co_await refresh_credentials();
      if (rotations_when_sent != rotations_ && tries < kMostTries) continue;
    }
    if (stream && stream->head().status != http::kUnauthorized) connection_.clear();
    if (stream && stream->head().ok()) co_return stream;

    Error error;
    std::optional<Duration> wait;
    if (stream) {
      const auto response = co_await stream->read_rest(mebibytes(1));
      error = refusal(response.value_or(stream->head()));
      wait = retry_after(stream->head());
    } else {
      error = stream.error();
    }
    const bool safe_to_repeat = error.is_errno(ECONNREFUSED) ||
                                error.is(Reason::kTooManyRequests) ||
                                (request.method == "GET" && !error.is_errno(ETIMEDOUT));
    // A load balancer answers 5xx for a server that is away. On a write, that may be a webhook's.
    if (is_connection_failure(error) ||
        (request.method == "GET" && error.is(Reason::kServerError))) {
      ++missed_tries_;
    }
    if (is_connection_failure(error)) error = connection_failed(std::move(error));
    if (tries == kMostTries || !(wait || (safe_to_repeat && is_transient(error))))
      co_return fail(error);
    const Duration pause = std::max(wait.value_or(0s), backoff.next(random_));
    co_await sleep(loop_, pause);
  }
}

Task<Result<Json>> Client::call(http::Request request, Kind kind,
                                std::function<void(JsonView)> on_item) {
  if (request.url.starts_with(kLeaseGroup)) kind = Kind::kHeartbeat;
  auto stream = co_await open_with_retries(std::move(request), kind);
  if (!stream) co_return fail(stream.error());
  std::optional<Json> answer;
  JsonStream decoder({.on_document = [&answer](Json document) { answer = std::move(document); },
                      .array = "items",
                      .on_item = std::move(on_item),
                      .skips = is_managed_fields});
  Result<> outcome;
  while (outcome) {
    const auto bytes = co_await stream->read();
    if (!bytes) co_return fail(connection_failed(bytes.error()));
    if (bytes->empty()) break;
    outcome = decoder.feed(*bytes);
  }
  outcome = decoder.finish();
  if (outcome && !answer) outcome = fail("invalid JSON (the answer is empty)");
  if (!outcome) co_return fail(connection_failed(outcome.error()));
  co_return std::move(*answer);
}

}  // namespace minion::kube
