// kubectl exec, attach and cp.
#include <csignal>

#include "common/base/log.h"
#include "common/base/race.h"
#include "executor/runtime/processes.h"
#include "executor/server/handlers.h"
#include "executor/server/pod_lookup.h"
#include "executor/server/remote_command.h"
#include "executor/server/spdy_session.h"

namespace minion::executor::server {
namespace {

constexpr Duration kTimeToOpenStreams = 30s;
constexpr Duration kTimeToTakeLastOutput = 10min;
constexpr Duration kTimeToHangUp = 10s;
constexpr Duration kTimeToReportAnExit = 5s;

// Joins a client's streams to those of a command, or for an attach to those of the container's own
// process.
class RemoteCommand {
 public:
  RemoteCommand(const HandlerContext& context, http::Exchange& exchange,
                http::UpgradedConnection connection, RemoteCommandOptions options,
                TargetContainer container, std::unique_ptr<Process> process)
      : loop_(context.loop),
        exchange_(exchange),
        options_(std::move(options)),
        container_(std::move(container)),
        location_(context.runtime.locate(container_.id)),
        sees_container_(runs_in(location_.pid, location_.cgroup)),
        process_(std::move(process)),
        session_(loop_, std::move(connection)) {}

  Task<Result<>> run() {
    exchange_.set_deadline(kTimeToOpenStreams);
    const auto opened = co_await accept_streams();
    if (!opened) co_return opened;
    exchange_.clear_deadline();

    const auto connected = co_await process_->connect();
    if (connected) {
      Task<> client = race(loop_, copy_input(), session_.until_broken());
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

  std::vector<std::pair<spdy::StreamId, std::string>> by_stream(
      const std::vector<ProcessOutput>& pieces) const {
    std::vector<std::pair<spdy::StreamId, std::string>> runs;
    for (const ProcessOutput& piece : pieces) {
      const bool is_error = piece.is_stderr && !options_.tty;
      const spdy::StreamId stream = is_error ? streams_.errors : streams_.output;
      if (stream == 0) continue;
      if (runs.empty() || runs.back().first != stream) runs.emplace_back(stream, "");
      runs.back().second += piece.bytes;
    }
    return runs;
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

  Loop& loop_;
  http::Exchange& exchange_;
  RemoteCommandOptions options_;
  TargetContainer container_;
  Runtime::Location location_;
  bool sees_container_;
  std::unique_ptr<Process> process_;
  spdy::Session session_;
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
  auto connection = co_await spdy::upgrade(exchange, *protocol);
  if (connection) {
    RemoteCommand remote(context, exchange, std::move(*connection), *options, *container,
                         std::move(*process));
    const auto ran = co_await remote.run();
    if (!ran) log_broken_reply(ran.error());
  }
  co_return http::OrRefusal<>();
}

}  // namespace minion::executor::server
