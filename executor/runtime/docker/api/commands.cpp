// Client::run(), whose answer is what a process has written.
#include "common/base/race.h"
#include "executor/runtime/docker/api/client.h"
#include "executor/runtime/docker/api/frames.h"

namespace minion::executor::docker::api {
namespace {

constexpr std::size_t kMostCommandOutput = 10 << 10;
constexpr Duration kBetweenLooksAtAStart = 250ms;
constexpr Duration kLongestCommandStart = 1min;

Task<Result<std::string>> read_last_output(http::Stream stream, std::size_t most) {
  OutputDecoder decoder(Framing::kMultiplexed);
  for (std::string text;;) {
    const auto bytes = co_await stream.read();
    if (!bytes) co_return fail(bytes.error());
    if (bytes->empty()) co_return text;
    const auto pieces = decoder.feed(*bytes);
    if (!pieces) co_return fail(pieces.error());
    for (const Output& piece : *pieces) text += piece.bytes;
    if (text.size() > most) text.erase(0, text.size() - most);
  }
}

Task<> keep_last_output(http::Stream stream, std::optional<Result<std::string>>& output) {
  output = co_await read_last_output(std::move(stream), kMostCommandOutput);
}

http::Request with_json(http::Request request, const Json& body) {
  request.headers.emplace_back("Content-Type", "application/json");
  request.body = body.dump();
  return request;
}

}  // namespace

// Docker answers before it has the command started, which on a busy host takes seconds. That time
// is not the command's, and containerd does not count it either.
Task<> Client::time_exec(std::string path, Duration timeout) {
  const TimePoint deadline = loop_.now() + kLongestCommandStart;
  for (bool started = false; !started && loop_.now() < deadline;) {
    co_await sleep(loop_, kBetweenLooksAtAStart);
    const auto state = co_await call(request("GET", path + "/json"));
    started = !state || (*state)["Pid"].integer() != 0;
  }
  co_await sleep(loop_, timeout);
}

Task<Result<CommandResult>> Client::run(std::string container, std::vector<std::string> command,
                                        Duration timeout) {
  const Json config =
      Json::object({{"Cmd", command}, {"AttachStdout", true}, {"AttachStderr", true}});
  const auto made = co_await call(
      with_json(request("POST", "/containers/" + http::escape(container) + "/exec"), config));
  if (!made) co_return fail(made.error());
  const std::string path = "/exec/" + http::escape((*made)["Id"].text());

  const Json attached = Json::object({{"Detach", false}});
  http::Request start = with_json(request("POST", path + "/start"), attached);
  start.timeout += kLongestCommandStart + timeout;
  auto stream = co_await open(std::move(start));
  if (!stream) co_return fail(stream.error());
  std::optional<Result<std::string>> output;
  auto reading =
      race(loop_, keep_last_output(std::move(*stream), output), time_exec(path, timeout));
  co_await reading;
  if (output && !*output) co_return fail(output->error());

  // The output may end a moment before Docker has the exit code, and a command that is slow to
  // begin has no pid yet.
  for (Duration pause = 10ms;; pause *= 2) {
    const auto state = co_await call(request("GET", path + "/json"));
    if (!state) co_return fail(state.error());
    CommandResult result{.output = output ? **output : ""};
    const auto code = (*state)["ExitCode"].optional_integer();
    if (code && !(*state)["Running"].boolean()) {
      result.exit_code = static_cast<int>(*code);
      co_return result;
    }
    result.pid = static_cast<pid_t>((*state)["Pid"].integer());
    if ((!output && result.pid != 0) || pause > 5s) co_return result;
    co_await sleep(loop_, pause);
  }
}

}  // namespace minion::executor::docker::api
