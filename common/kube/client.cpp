#include "common/kube/client.h"

#include <cerrno>

#include "common/base/backoff.h"
#include "common/base/strings.h"

namespace minion::kube {
namespace {

constexpr int kMostTries = 4;
constexpr Duration kLongestRetryAfter = 60s;
constexpr Duration kCredentialsLifetime = 1min;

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
  return {.message = printable(message, 1024), .http_status = response.status};
}

std::optional<Duration> retry_after(const http::Response& response) {
  if (response.status != 429 && response.status < 500) return std::nullopt;
  const auto seconds = parse_integer(http::find_header(response.headers, "Retry-After"));
  if (!seconds) return std::nullopt;
  return std::clamp<std::int64_t>(*seconds, 0, kLongestRetryAfter / 1s) * 1s;
}

}  // namespace

bool is_transient(const Error& error) {
  return is_connection_failure(error) || error.http_status == 429 || error.http_status >= 500;
}

bool is_connection_failure(const Error& error) {
  return error.http_status == 0 || error.http_status == 401;
}

Client::Client(Loop& loop, Config config)
    : loop_(loop),
      config_(std::move(config)),
      http_(loop, {.tls = config_.tls, .proxy_url = config_.proxy_url}) {}

Task<Result<Json>> Client::get(std::string path) {
  return call({.url = std::move(path)});
}

Task<Result<Json>> Client::create(std::string path, const Json& object) {
  return call(write_request("POST", std::move(path), object));
}

Task<Result<Json>> Client::replace(std::string path, const Json& object) {
  return call(write_request("PUT", std::move(path), object));
}

Task<Result<Json>> Client::patch(std::string path, PatchType type, const Json& patch) {
  const char* name = type == PatchType::kMerge       ? "merge"
                     : type == PatchType::kStrategic ? "strategic-merge"
                                                     : "json";
  return call(write_request("PATCH", std::move(path), patch,
                            fmt::format("application/{}-patch+json", name)));
}

Task<Result<Json>> Client::remove(std::string path, const Json& options) {
  return call(write_request("DELETE", std::move(path), options));
}

Task<Result<http::Stream>> Client::open(std::string path, Duration silence) {
  return open_with_retries({.url = std::move(path), .timeout = silence});
}

void Client::limit_rate(int per_second, int burst) {
  call_interval_ = Duration(1s) / per_second;
  burst_ = burst;
}

Duration Client::take_turn() {
  const TimePoint now = Clock::now();
  next_turn_ = std::max(next_turn_, now - call_interval_ * burst_) + call_interval_;
  return next_turn_ - now;
}

// Tokens and certificates are rotated by rewriting their files.
void Client::refresh_credentials() {
  config_read_at_ = Clock::now();
  // A file that is being replaced cannot be read for a moment; the old credentials serve till then.
  auto fresh = config_.path.empty() ? config_ : load_kubeconfig(config_.path);
  if (!fresh) return;
  if (fresh->tls != config_.tls || fresh->token != config_.token) ++rotations_;
  config_ = std::move(*fresh);
  http_.set_tls(config_.tls);
}

Error Client::connection_failed(Error error) {
  if (error.http_status == 401) {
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

Task<Result<http::Stream>> Client::open_with_retries(http::Request request) {
  Backoff backoff(200ms, 5s);
  for (int tries = 1;; ++tries) {
    if (const Duration wait = take_turn(); wait > 0s) co_await sleep(loop_, wait);
    if (Clock::now() >= config_read_at_ + kCredentialsLifetime) refresh_credentials();
    http::Request attempt = request;
    attempt.url.insert(0, config_.server);
    attempt.headers.emplace_back("Accept", "application/json");
    if (!config_.token.empty()) {
      attempt.headers.emplace_back("Authorization", "Bearer " + config_.token);
    }

    const int sent_with = rotations_;
    auto stream = co_await http_.open(std::move(attempt));
    if (stream && stream->head().status == 401) {
      refresh_credentials();
      if (sent_with != rotations_ && tries < kMostTries) continue;
    }
    if (stream && stream->head().status != 401) connection_.clear();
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
    const bool harmless = error.system_error == ECONNREFUSED || error.http_status == 429 ||
                          (request.method == "GET" && error.system_error != ETIMEDOUT);
    if (is_connection_failure(error)) error = connection_failed(std::move(error));
    if (tries == kMostTries || !(wait || (harmless && is_transient(error)))) co_return fail(error);
    const Duration pause = std::max(wait.value_or(0s), backoff.next(random_));
    co_await sleep(loop_, pause);
  }
}

Task<Result<Json>> Client::call(http::Request request) {
  const Bytes longest = request.max_body;
  auto stream = co_await open_with_retries(std::move(request));
  if (!stream) co_return fail(stream.error());
  const auto response = co_await stream->read_rest(longest);
  auto json =
      response.and_then([](const http::Response& whole) { return Json::parse(whole.body); });
  if (!json) co_return fail(connection_failed(json.error()));
  co_return json;
}

}  // namespace minion::kube
