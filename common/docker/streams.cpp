#include "common/docker/streams.h"

#include <sys/un.h>

#include "common/base/strings.h"
#include "common/docker/client.h"

namespace minion::docker {
namespace {

constexpr Duration kLongestWaitForStream = 2min;
constexpr Bytes kLongestStreamHead = kibibytes(16);

// On a terminal Docker holds back whatever may begin these keys, by default the much used Ctrl-P.
// They cannot be turned off.
constexpr std::string_view kDetachKeys = "ctrl-^,ctrl-_,ctrl-^,ctrl-_";

// "HTTP/1.1 101 UPGRADED"
int status_in(std::string_view head) {
  const auto words = split(head.substr(0, head.find('\r')), ' ');
  return words.size() < 2 ? 0 : static_cast<int>(parse_integer(words[1]).value_or(0));
}

Task<Error> read_refusal(http::Socket& socket, int status, std::string body) {
  while (!body.ends_with('\n') && body.size() < http::Socket::kLargestRead) {
    const auto more = co_await socket.read();
    if (!more || more->empty()) break;
    body += *more;
  }
  const Json json = Json::parse(body).value_or(Json());
  Error error{printable(json["message"].string(trim(body)), 2048), code_of(decode_refusal(status))};
  if (error.message.empty()) error.message = fmt::format("HTTP {}", status);
  co_return error;
}

Framing framing_of(Wiring wiring) {
  return wiring.tty ? Framing::kNone : Framing::kMultiplexed;
}

}  // namespace

Task<Result<std::vector<Output>>> Attachment::read() {
  for (;;) {
    auto pieces = decoder_.feed(std::exchange(unread_, {}));
    if (!pieces || !pieces->empty()) co_return pieces;
    auto bytes = co_await socket_->read();
    // That is how it ends when Docker has not taken all of the input.
    if (!bytes && bytes.error().is_errno(ECONNRESET)) bytes = std::string();
    if (!bytes) co_return fail(bytes.error(), "reading from Docker");
    if (bytes->empty() && decoder_.between_frames()) co_return pieces;
    if (bytes->empty()) co_return fail("Docker's output broke off");
    unread_ = std::move(*bytes);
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

// libcurl can neither hand over an upgraded connection nor close one half of it.
Task<Result<Attachment>> Streams::open(std::string request, Framing framing) {
  Fd fd(::socket(AF_UNIX, SOCK_STREAM | SOCK_NONBLOCK | SOCK_CLOEXEC, 0));
  if (!fd) co_return fail_errno("cannot open a socket to Docker");
  http::limit_buffers(fd.get(), kibibytes(64));
  auto socket = std::make_unique<http::Socket>(client_.loop_, std::move(fd));
  Timer limit(client_.loop_);
  limit.after(kLongestWaitForStream, [waiting = socket.get()] { waiting->abort(); });

  sockaddr_un address{.sun_family = AF_UNIX};
  client_.socket_.copy(address.sun_path, sizeof address.sun_path - 1);
  auto sent = co_await socket->connect(reinterpret_cast<sockaddr*>(&address), sizeof address,
                                       kLongestWaitForStream);
  if (sent) sent = co_await socket->write(std::move(request));
  if (!sent) co_return fail(sent.error(), "Docker");
  std::string rest;
  const auto head = co_await socket->read_head(kLongestStreamHead, rest);
  if (!head) co_return fail("Docker did not answer: {}", head.error().message);
  if (const int status = status_in(*head); status != 101 && status != 200) {
    Error refusal = co_await read_refusal(*socket, status, std::move(rest));
    co_return fail(std::move(refusal));
  }
  co_return Attachment(std::move(socket), std::move(rest), framing);
}

std::string Streams::upgrade_request(std::string_view path, std::string_view body) const {
  return fmt::format(
      "POST /v{}{} HTTP/1.1\r\nHost: docker\r\nConnection: Upgrade\r\nUpgrade: tcp\r\n"
      "Content-Type: application/json\r\nContent-Length: {}\r\n\r\n{}",
      client_.version_, path, body.size(), body);
}

Task<Result<Log>> Streams::logs(std::string container, LogQuery query, bool tty) {
  // Without its timestamp an empty entry would not be sent, and it may be the end of a long line.
  std::string path = fmt::format("/containers/{}/logs?stdout=1&stderr=1&timestamps=1&follow={}",
                                 http::escape(container), query.follow);
  if (query.tail) path += fmt::format("&tail={}", *query.tail);
  if (query.since && *query.since > WallTime()) {
    const Duration since = query.since->time_since_epoch();
    path += fmt::format("&since={}.{:09}", since / 1s, (since % 1s).count());
  }
  // In HTTP/1.1 each entry comes as a chunk. HTTP/1.0 has none, which suits Docker's own frames.
  const std::string request =
      fmt::format("GET /v{}{} HTTP/1.{}\r\nHost: docker\r\nConnection: close\r\n\r\n",
                  client_.version_, path, tty ? 1 : 0);
  const Framing framing = tty ? Framing::kChunked : Framing::kMultiplexed;
  auto entries = co_await open(request, framing);
  if (!entries) co_return fail(entries.error());
  co_return Log(std::move(*entries), LogDecoder(query.timestamps, client_.drops_log_newlines_));
}

Task<Result<std::string>> Streams::log_tail(std::string container, bool tty, int lines,
                                            std::size_t bytes) {
  const LogQuery query{.tail = lines};
  auto log = co_await logs(container, query, tty);
  if (!log) co_return fail(log.error());
  for (std::string text;;) {
    const auto more = co_await log->read();
    if (!more) co_return more;
    if (more->empty()) co_return text;
    text += *more;
    if (text.size() > bytes) text.erase(0, text.size() - bytes);
  }
}

Task<Result<Attachment>> Streams::attach(std::string container, Wiring wiring) {
  const std::string path =
      fmt::format("/containers/{}/attach?stream=1&stdout=1&stderr=1&stdin={}&detachKeys={}",
                  http::escape(container), wiring.input, http::escape(kDetachKeys));
  auto attached = co_await open(upgrade_request(path, ""), framing_of(wiring));
  if (!attached) co_return attached;
  // Docker also attaches to a container that has exited, and waits for it to be started again. One
  // that still runs after the attachment will close it when it ends.
  const auto details = co_await client_.inspect(container);
  if (!details) co_return fail(details.error());
  if (!*details || !(*details)->running) co_return fail("the container is not running");
  co_return attached;
}

Task<Result<std::string>> Streams::create_command(std::string container,
                                                  std::vector<std::string> words, Wiring wiring) {
  http::Request post = client_.request("POST", "/containers/" + http::escape(container) + "/exec");
  post.headers.emplace_back("Content-Type", "application/json");
  Json body;
  body.set("Cmd", words).set("Tty", wiring.tty).set("DetachKeys", kDetachKeys);
  body.set("AttachStdin", wiring.input).set("AttachStdout", true).set("AttachStderr", true);
  post.body = body.dump();
  const auto json = co_await client_.call(std::move(post));
  if (!json) co_return fail(json.error());
  co_return (*json)["Id"].string();
}

Task<Result<Attachment>> Streams::start_command(std::string id, Wiring wiring) {
  const std::string body = Json().set("Tty", wiring.tty).dump();
  return open(upgrade_request("/exec/" + http::escape(id) + "/start", body), framing_of(wiring));
}

Task<Result<CommandState>> Streams::inspect_command(std::string id) {
  http::Request get = client_.request("GET", "/exec/" + http::escape(id) + "/json");
  const auto json = co_await client_.call(std::move(get));
  if (!json) co_return fail(json.error());
  CommandState state{.pid = static_cast<pid_t>((*json)["Pid"].integer())};
  if (const auto code = (*json)["ExitCode"].optional_integer()) {
    state.exit_code = static_cast<int>(*code);
  }
  co_return state;
}

Task<Result<>> Streams::resize(std::string path, TerminalSize size) {
  http::Request post =
      client_.request("POST", fmt::format("{}/resize?w={}&h={}", path, size.columns, size.rows));
  const auto response = co_await client_.http_.send(std::move(post));
  if (!response) co_return fail(response.error());
  if (response->ok()) co_return Result<>();
  Error refusal{printable(trim(response->body)), code_of(decode_refusal(response->status))};
  co_return fail(std::move(refusal));
}

Task<Result<>> Streams::resize_container(std::string container, TerminalSize size) {
  return resize("/containers/" + http::escape(container), size);
}

Task<Result<>> Streams::resize_command(std::string id, TerminalSize size) {
  return resize("/exec/" + http::escape(id), size);
}

}  // namespace minion::docker
