// kubectl exec, attach and cp.
#include <csignal>

#include "common/base/log.h"
#include "common/base/race.h"
#include "executor/server/handlers.h"
#include "executor/server/pod_lookup.h"
#include "executor/server/processes.h"
#include "executor/server/remote_command.h"
#include "executor/server/spdy_session.h"

namespace minion::executor::server {
namespace {

constexpr Duration kTimeToOpenStreams = 30s;
constexpr Duration kTimeToTakeLastOutput = 10min;
constexpr Duration kTimeToHangUp = 10s;
constexpr Duration kTimeToReportAnExit = 5s;

// Joins a client's streams to those of a command, or for an attach to those of the container's own
// process. An attach has an empty `command`.
class RemoteCommand {
 public:
  RemoteCommand(const HandlerContext& context, http::Exchange& exchange,
                http::UpgradedConnection connection, RemoteCommandOptions options,
                TargetContainer container, std::string command)
      : loop_(context.loop),
        docker_(context.runtime.streams()),
        exchange_(exchange),
        options_(std::move(options)),
        container_(std::move(container)),
        container_pid_(context.runtime.locate(container_.id).pid),
        sees_container_(runs_in(container_pid_, container_.id)),
        command_(std::move(command)),
        session_(loop_, std::move(connection)) {}

  Task<Result<>> run() {
    exchange_.set_deadline(kTimeToOpenStreams);
    const auto opened = co_await accept_streams();
    if (!opened) co_return opened;
    exchange_.clear_deadline();

    auto process = co_await connect();
    if (process) {
      process_.emplace(std::move(*process));
      Task<> client = race(loop_, copy_input(), session_.until_broken());
      Task<> output = race(loop_, copy_output(), until_container_is_gone());
      co_await race(loop_, std::move(client), std::move(output));
      process_.reset();
    } else {
      exit_code_ = fail(process.error());
    }
    if (exit_code_) {
      co_await send_final_status();
    } else if (options_.tty && is_exec()) {
      co_await hang_up();
    }
    co_return Result<>();
  }

 private:
  bool is_exec() const { return !command_.empty(); }

  Task<Result<>> accept_streams() {
    while (!streams_.complete(options_)) {
      const auto frame = co_await session_.receive();
      if (!frame) co_return fail(frame.error());
      if (frame->type == spdy::Frame::Type::kOpen) {
        if (auto added = streams_.add(*frame, options_); !added) co_return added;
        co_await session_.accept(frame->stream);
      } else if (!frame->data.empty()) {
        co_return fail("data came before all streams were open");
      }
      if (frame->last && frame->stream == streams_.input) input_ended_early_ = true;
    }
    co_return Result<>();
  }

  Task<Result<docker::Attachment>> connect() {
    if (is_exec()) return docker_.start_command(command_, {options_.input, options_.tty});
    return docker_.attach(container_.id.str(),
                          {options_.input && container_.open_stdin, container_.tty});
  }

  // Ends when the client has left.
  Task<> copy_input() {
    if (input_ended_early_) finish_input();
    for (SizeReader sizes;;) {
      auto frame = co_await session_.receive();
      if (!frame) co_return;
      if (frame->type == spdy::Frame::Type::kOpen) {
        co_await session_.refuse(frame->stream);
      } else if (options_.input && frame->stream == streams_.input) {
        // A failed write is ignored: a process need not read all of its input, and copy_output()
        // notices when it has ended.
        if (takes_input()) std::ignore = co_await process_->write(std::move(frame->data));
        if (frame->last || frame->type == spdy::Frame::Type::kReset) finish_input();
      } else if (options_.tty && frame->stream == streams_.resize) {
        if (const auto size = sizes.feed(frame->data)) co_await resize(*size);
      }
    }
  }

  bool takes_input() const { return is_exec() || container_.open_stdin; }

  // The input of a command on a terminal is never closed, since Docker would then cut off its
  // output.
  void finish_input() {
    if (takes_input() && !(is_exec() && options_.tty)) process_->finish_input();
  }

  Task<> resize(docker::TerminalSize size) {
    auto resizing = is_exec() ? docker_.resize_command(command_, size)
                              : docker_.resize_container(container_.id.str(), size);
    const auto resized = co_await resizing;
    if (!resized) log::debug("cannot resize a terminal: {}", resized.error().message);
  }

  Task<> copy_output() {
    for (;;) {
      auto pieces = co_await process_->read();
      if (!pieces) {
        exit_code_ = fail(pieces.error());
        co_return;
      }
      if (pieces->empty()) break;
      for (auto& [stream, bytes] : by_stream(*pieces)) {
        silent_since_ = TimePoint::max();
        co_await session_.send(stream, std::move(bytes));
        silent_since_ = loop_.now();
      }
    }
    exit_code_ = co_await exit_code();
  }

  // Docker may never report the end of a command that died together with its container.
  Task<> until_container_is_gone() {
    for (bool gone = false; !gone || silent_since_ > loop_.now() - kTimeToReportAnExit;) {
      gone = is_exec() && sees_container_ && !runs_in(container_pid_, container_.id);
      co_await sleep(loop_, kTimeToReportAnExit);
    }
    exit_code_ = 128 + SIGKILL;
  }

  std::vector<std::pair<spdy::StreamId, std::string>> by_stream(
      const std::vector<docker::Output>& pieces) const {
    std::vector<std::pair<spdy::StreamId, std::string>> runs;
    for (const docker::Output& piece : pieces) {
      const bool is_error = piece.stream == docker::Output::Stream::kStderr && !options_.tty;
      const spdy::StreamId stream = is_error ? streams_.errors : streams_.output;
      if (stream == 0) continue;
      if (runs.empty() || runs.back().first != stream) runs.emplace_back(stream, "");
      runs.back().second += piece.bytes;
    }
    return runs;
  }

  // Docker may end the output before it has recorded the exit.
  Task<Result<int>> exit_code() {
    if (!is_exec()) co_return 0;
    for (Duration pause = 10ms;; pause = std::min<Duration>(pause * 2, 1s)) {
      const auto state = co_await docker_.inspect_command(command_);
      if (!state) co_return fail(state.error(), "asking Docker how the command ended");
      if (state->exit_code) co_return *state->exit_code;
      co_await sleep(loop_, pause);
    }
  }

  // It leaves closing the connection to the client. If the node closed it, the API server would
  // drop the output that is still on its way.
  Task<> send_final_status() {
    exchange_.set_deadline(kTimeToTakeLastOutput);
    if (streams_.output != 0) co_await session_.finish(streams_.output);
    if (streams_.errors != 0) co_await session_.finish(streams_.errors);
    const std::string status = final_status(*exit_code_);
    co_await session_.finish(streams_.status, status);
    for (bool open = true; open;) {
      const auto frame = co_await session_.receive();
      open = frame.has_value();
    }
  }

  // Sends SIGHUP. Docker keeps the terminal open, so a shell whose user has gone would wait for
  // ever.
  Task<> hang_up() {
    exchange_.set_deadline(kTimeToHangUp);
    const auto state = co_await docker_.inspect_command(command_);
    if (state && !state->exit_code && runs_in(state->pid, container_.id)) kill(state->pid, SIGHUP);
  }

  Loop& loop_;
  docker::Streams docker_;
  http::Exchange& exchange_;
  RemoteCommandOptions options_;
  TargetContainer container_;
  pid_t container_pid_;
  bool sees_container_;
  std::string command_;
  spdy::Session session_;
  CommandStreams streams_;
  bool input_ended_early_ = false;
  TimePoint silent_since_ = loop_.now();  // TimePoint::max() while a slow client holds output up.
  std::optional<docker::Attachment> process_;
  std::optional<Result<int>> exit_code_;  // Stays empty if the client leaves first.
};

}  // namespace

Task<http::OrRefusal<>> serve_exec_or_attach(const HandlerContext& context,
                                             http::Exchange& exchange,
                                             const RoutedRequest& request) {
  const auto protocol = choose_protocol(request.route, exchange.request().headers);
  if (!protocol) co_return http::refuse(protocol.error());
  const auto options = parse_remote_command_options(request);
  if (!options) co_return http::refuse(options.error());
  const auto pod = find_pod(context.pods(), request.params);
  if (!pod) co_return http::refuse(pod.error());
  const auto container = find_running_container(*pod, request.params.container);
  if (!container) co_return http::refuse(container.error());

  Result<std::string> command;
  if (request.route == Route::kExec) {
    docker::Streams streams = context.runtime.streams();
    const docker::Wiring wiring{options->input, options->tty};
    command = co_await streams.create_command(container->id.str(), options->command, wiring);
    if (!command)
      co_return http::refuse(http::kInternalServerError, "cannot run the command: {}",
                             command.error().message);
  }
  auto connection = co_await spdy::upgrade(exchange, *protocol);
  if (connection) {
    RemoteCommand remote(context, exchange, std::move(*connection), *options, *container, *command);
    const auto ran = co_await remote.run();
    if (!ran) log_broken_reply(ran.error());
  }
  co_return http::OrRefusal<>();
}

}  // namespace minion::executor::server
