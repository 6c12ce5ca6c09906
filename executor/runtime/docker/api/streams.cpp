#include "executor/runtime/docker/api/streams.h"

#include <cerrno>

#include "common/base/strings.h"
#include "executor/runtime/docker/api/client.h"

namespace minion::executor::docker::api {
namespace {

// On a terminal Docker holds back whatever may begin these keys, by default the much used Ctrl-P.
// They cannot be turned off.
constexpr std::string_view kDetachKeys = "ctrl-^,ctrl-_,ctrl-^,ctrl-_";

}  // namespace

Task<Result<std::vector<Output>>> Attachment::read() {
  for (;;) {
    auto body = co_await connection_.read();
    // The stream ends with a reset if Docker has not taken all of the input, or is stopped.
    if (!body && body.error().is_errno(ECONNRESET)) body = std::vector<http::BodyPiece>();
    if (!body) co_return fail(body.error(), "reading from Docker");
    const bool ended = body->empty();
    if (ended && !decoder_.between_frames()) co_return fail("Docker's output broke off");
    auto pieces = decoder_.feed_body(std::move(*body));
    if (ended || !pieces || !pieces->empty()) co_return pieces;
  }
}

Task<Result<std::string>> Log::read() {
  for (;;) {
    const auto pieces = co_await entries_.read();
    if (!pieces) co_return fail(pieces.error());
    std::string text = decoder_.add(*pieces);
    if (!text.empty() || pieces->empty()) co_return text;
  }
}

Task<Result<Attachment>> StreamCalls::open(http::Request request, bool tty) {
  auto connection = co_await client_.open_connection(std::move(request));
  if (!connection) co_return fail(connection.error());
  co_return Attachment(std::move(*connection), tty ? Framing::kNone : Framing::kMultiplexed);
}

http::Request StreamCalls::upgrade_request(std::string_view path, std::string body) const {
  http::Request post = client_.request("POST", path);
  post.headers = {
      {"Connection", "Upgrade"}, {"Upgrade", "tcp"}, {"Content-Type", "application/json"}};
  post.body = std::move(body);
  return post;
}

Task<Result<Log>> StreamCalls::logs(std::string container, LogQuery query, bool tty) {
  // Without its timestamp an empty entry would not be sent, and it may be the end of a long line.
  std::string path = fmt::format("/containers/{}/logs?stdout=1&stderr=1&timestamps=1&follow={}",
                                 http::escape(container), query.follow);
  if (query.tail) path += fmt::format("&tail={}", *query.tail);
  if (query.since && *query.since > WallTime()) {
    const Duration since = query.since->time_since_epoch();
    path += fmt::format("&since={}.{:09}", since / 1s, (since % 1s).count());
  }
  auto entries = co_await open(client_.request("GET", path), tty);
  if (!entries) co_return fail(entries.error());
  co_return Log(std::move(*entries), LogDecoder(query.timestamps, client_.drops_log_newlines_));
}

Task<Result<Attachment>> StreamCalls::attach(std::string container, StdioOptions stdio) {
  const std::string path =
      fmt::format("/containers/{}/attach?stream=1&stdout=1&stderr=1&stdin={}&detachKeys={}",
                  http::escape(container), stdio.input, http::escape(kDetachKeys));
  auto attached = co_await open(upgrade_request(path, ""), stdio.tty);
  if (!attached) co_return attached;
  // Docker also attaches to a container that has exited, and waits for it to be started again. One
  // that still runs after the attachment will close it when it ends.
  const auto details = co_await client_.inspect(container);
  if (!details) co_return fail(details.error());
  if (!*details || !(*details)->running) co_return fail("the container is not running");
  co_return attached;
}

Task<Result<std::string>> StreamCalls::create_command(std::string container,
                                                      std::vector<std::string> words,
                                                      StdioOptions stdio) {
  http::Request post = client_.request("POST", "/containers/" + http::escape(container) + "/exec");
  post.headers.emplace_back("Content-Type", "application/json");
  Json body;
  body.set("Cmd", words).set("Tty", stdio.tty).set("DetachKeys", kDetachKeys);
  body.set("AttachStdin", stdio.input).set("AttachStdout", true).set("AttachStderr", true);
  post.body = body.dump();
  const auto json = co_await client_.call(std::move(post));
  if (!json) co_return fail(json.error());
  co_return (*json)["Id"].string();
}

Task<Result<Attachment>> StreamCalls::start_command(std::string id, StdioOptions stdio) {
  const std::string body = Json().set("Tty", stdio.tty).dump();
  return open(upgrade_request("/exec/" + http::escape(id) + "/start", body), stdio.tty);
}

Task<Result<CommandState>> StreamCalls::inspect_command(std::string id) {
  http::Request get = client_.request("GET", "/exec/" + http::escape(id) + "/json");
  const auto json = co_await client_.call(std::move(get));
  if (!json) co_return fail(json.error());
  CommandState state{.pid = static_cast<pid_t>((*json)["Pid"].integer())};
  if (const auto code = (*json)["ExitCode"].optional_integer()) {
    state.exit_code = static_cast<int>(*code);
  }
  co_return state;
}

Task<Result<>> StreamCalls::resize(std::string path, TerminalSize size) {
  http::Request post =
      client_.request("POST", fmt::format("{}/resize?w={}&h={}", path, size.columns, size.rows));
  const auto response = co_await client_.http_.send(std::move(post));
  if (!response) co_return fail(response.error());
  if (response->ok()) co_return Result<>();
  Error refusal{printable(trim(response->body)), code_of(decode_refusal(response->status))};
  co_return fail(std::move(refusal));
}

Task<Result<>> StreamCalls::resize_container(std::string container, TerminalSize size) {
  return resize("/containers/" + http::escape(container), size);
}

Task<Result<>> StreamCalls::resize_command(std::string id, TerminalSize size) {
  return resize("/exec/" + http::escape(id), size);
}

}  // namespace minion::executor::docker::api
