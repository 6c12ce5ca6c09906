// kubectl exec, attach and cp.
#include <csignal>

#include "common/base/log.h"
#include "common/base/race.h"
#include "executor/runtime/processes.h"
#include "executor/server/handlers.h"
#include "executor/server/pod_lookup.h"
#include "executor/server/remote_command.h"
#include "executor/server/session.h"

namespace minion::executor::server {
namespace {

constexpr Duration kTimeToOpenStreams = 30s;
constexpr Duration kTimeToHangUp = 10s;
constexpr Duration kTimeToReportAnExit = 5s;

// Joins a client's streams to those of a command, or for an attach to those of the container's own
// process.
class RemoteCommand {
 public:
  RemoteCommand(const HandlerContext& context, http::Exchange& exchange, Session& session,
                Protocol protocol, RemoteCommandOptions options, TargetContainer container,
                std::unique_ptr<Process> process)
      : loop_(context.loop),
        exchange_(exchange),
        session_(session),
        protocol_(protocol),
        options_(std::move(options)),
        container_(std::move(container)),
        location_(context.runtime.locate(container_.id)),
        sees_container_(runs_in(location_.pid, location_.cgroup)),
        process_(std::move(process)) {}

  Task<Result<>> run() {
    exchange_.set_deadline(kTimeToOpenStreams);
    const auto opened = co_await accept_streams();
    if (!opened) co_return opened;
    exchange_.clear_deadline();

    const auto connected = co_await process_->connect();
    if (connected) {
      Task<> client = race(loop_, copy_input(), until_broken(loop_, session_));
      Task<> output = race(loop_, copy_output(), until_container_is_gone());
      co_await race(loop_, std::move(client), std::move(output));
      process_->disconnect();
    } else {
      exit_code_ = fail(connected.error());
    }
    if (exit_code_) {
      co_await send_final_status();
    } else if (options_.tty) {
      exchange_.set_deadline(kTimeToHangUp);
      co_await process_->hang_up();
    }
    co_return Result<>();
  }

 private:
  bool is_exec() const { return !options_.command.empty(); }

  Task<Result<>> accept_streams() {
    for (auto awaited = command_channels(options_, protocol_); !awaited.empty();) {
      const auto event = co_await session_.receive();
      if (!event) co_return fail(event.error());
      if (event->type == StreamEvent::Type::kOpen) {
        if (auto added = streams_.add(*event, awaited); !added) co_return added;
        co_await session_.accept(event->stream);
      } else if (!event->data.empty()) {
        co_return fail("data came before all streams were open");
      }
      if (event->last && event->stream == streams_.input) input_ended_early_ = true;
    }
    co_return Result<>();
  }

  // Ends when the client has left.
  Task<> copy_input() {
    if (input_ended_early_) finish_input();
    for (SizeReader sizes;;) {
      auto event = co_await session_.receive();
      if (!event) co_return;
      if (event->type == StreamEvent::Type::kOpen) {
        co_await session_.refuse(event->stream);
      } else if (options_.input && event->stream == streams_.input) {
        // A failed write is ignored: a process need not read all of its input, and copy_output()
        // notices when it has ended.
        if (takes_input()) std::ignore = co_await process_->write(std::move(event->data));
        if (event->last || event->type == StreamEvent::Type::kReset) finish_input();
      } else if (options_.tty && event->stream == streams_.resize) {
        if (const auto size = sizes.feed(event->data)) co_await resize(*size);
      }
    }
  }

  bool takes_input() const { return is_exec() || container_.open_stdin; }

  void finish_input() {
    if (takes_input()) process_->close_input();
  }

  Task<> resize(TerminalSize size) {
    const auto resized = co_await process_->resize(size);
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
    exit_code_ = co_await process_->exit_code();
  }

  // A runtime may never report the end of a command that died together with its container.
  Task<> until_container_is_gone() {
    for (bool gone = false; !gone || silent_since_ > loop_.now() - kTimeToReportAnExit;) {
      gone = is_exec() && sees_container_ && !runs_in(location_.pid, location_.cgroup);
      co_await sleep(loop_, kTimeToReportAnExit);
    }
    exit_code_ = 128 + SIGKILL;
  }

  std::vector<std::pair<StreamId, std::string>> by_stream(
      const std::vector<ProcessOutput>& pieces) const {
    std::vector<std::pair<StreamId, std::string>> runs;
    for (const ProcessOutput& piece : pieces) {
      const bool is_error = piece.is_stderr && !options_.tty;
      const StreamId stream = is_error ? streams_.errors : streams_.output;
      if (stream == 0) continue;
      if (runs.empty() || runs.back().first != stream) runs.emplace_back(stream, "");
      runs.back().second += piece.bytes;
    }
    return runs;
  }

  Task<> send_final_status() {
    exchange_.set_deadline(kTimeToTakeLastOutput);
    if (streams_.output != 0) co_await session_.finish(streams_.output, "");
    if (streams_.errors != 0) co_await session_.finish(streams_.errors, "");
    const std::string status = final_status(*exit_code_, protocol_);
    co_await session_.finish(streams_.status, status);
    for (bool open = true; open;) {
      const auto event = co_await session_.receive();
      open = event.has_value();
    }
  }

  Loop& loop_;
  http::Exchange& exchange_;
  Session& session_;
  Protocol protocol_;
  RemoteCommandOptions options_;
  TargetContainer container_;
  Runtime::Location location_;
  bool sees_container_;
  std::unique_ptr<Process> process_;
  CommandStreams streams_;
  bool input_ended_early_ = false;
  TimePoint silent_since_ = loop_.now();  // TimePoint::max() while a slow client holds output up.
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

  Streams& streams = context.runtime.streams();
  Result<std::unique_ptr<Process>> process;
  if (request.route == Route::kExec) {
    const StdioOptions stdio{options->input, options->tty};
    process = co_await streams.exec(container->id, options->command, stdio);
  } else {
    const StdioOptions stdio{options->input && container->open_stdin, container->tty};
    process = co_await streams.attach(container->id, stdio);
  }
  if (!process) {
    co_return http::refuse(http::kInternalServerError, "cannot run the command: {}",
                           process.error().message);
  }
  std::vector<Channel> channels = command_channels(*options, *protocol);
  const auto session =
      co_await open_session(context.loop, exchange, *protocol, std::move(channels));
  if (!session) co_return http::refuse(session.error());
  RemoteCommand remote(context, exchange, **session, *protocol, *options, *container,
                       std::move(*process));
  const auto ran = co_await remote.run();
  if (!ran) log_broken_reply(ran.error());
  co_return http::OrRefusal<>();
}

}  // namespace minion::executor::server
