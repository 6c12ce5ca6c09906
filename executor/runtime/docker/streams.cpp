#include "executor/runtime/docker/streams.h"

#include <csignal>

#include "executor/runtime/docker/api/streams.h"

namespace minion::executor::docker {
namespace {

class DockerProcess final : public Process {
 public:
  // `exec_id` is empty for the container's main process.
  DockerProcess(api::Client& client, DockerStreams::Holds holds, ContainerId container,
                std::string exec_id, StdioOptions stdio)
      : loop_(client.loop()),
        calls_(client),
        holds_(std::move(holds)),
        container_(std::move(container)),
        exec_id_(std::move(exec_id)),
        stdio_(stdio) {}

  Task<Result<>> connect() override {
    auto connecting = is_exec() ? calls_.start_command(exec_id_, stdio_)
                                : calls_.attach(container_.str(), stdio_);
    auto attached = co_await connecting;
    if (!attached) co_return fail(attached.error());
    attachment_.emplace(std::move(*attached));
    co_return Result<>();
  }

  Task<Result<std::vector<ProcessOutput>>> read() override {
    auto pieces = co_await attachment_->read();
    if (!pieces) co_return fail(pieces.error());
    std::vector<ProcessOutput> output;
    for (api::Output& piece : *pieces) {
      output.push_back({piece.stream == api::Output::Stream::kStderr, std::move(piece.bytes)});
    }
    co_return output;
  }

  Task<Result<>> write(std::string input) override { return attachment_->write(std::move(input)); }

  // A terminal's input has no end, and Docker would cut off the command's output.
  void close_input() override {
    if (!is_exec() || !stdio_.tty) attachment_->finish_input();
  }

  void disconnect() override { attachment_.reset(); }

  Task<Result<>> resize(TerminalSize size) override {
    return is_exec() ? calls_.resize_command(exec_id_, size)
                     : calls_.resize_container(container_.str(), size);
  }

  // Docker may end the output before it has recorded the exit.
  Task<Result<int>> exit_code() override {
    if (!is_exec()) co_return 0;
    for (Duration pause = 10ms;; pause = std::min<Duration>(pause * 2, 1s)) {
      const auto state = co_await calls_.inspect_command(exec_id_);
      if (!state) co_return fail(state.error(), "asking Docker how the command ended");
      if (state->exit_code) co_return *state->exit_code;
      co_await sleep(loop_, pause);
    }
  }

  // Docker keeps the terminal open, so a shell whose user has gone would wait for ever.
  Task<> hang_up() override {
    if (!is_exec() || !holds_) co_return;
    // A user may leave before Docker has started the command.
    for (;;) {
      const auto state = co_await calls_.inspect_command(exec_id_);
      if (!state || state->exit_code) co_return;
      if (holds_(container_, state->pid)) {
        kill(state->pid, SIGHUP);
        co_return;
      }
      co_await sleep(loop_, 100ms);
    }
  }

 private:
  bool is_exec() const { return !exec_id_.empty(); }

  Loop& loop_;
  api::StreamCalls calls_;
  DockerStreams::Holds holds_;
  ContainerId container_;
  std::string exec_id_;
  StdioOptions stdio_;
  std::optional<api::Attachment> attachment_;
};

}  // namespace

Task<Result<std::unique_ptr<LogReader>>> DockerStreams::logs(ContainerId id, LogQuery query,
                                                             bool tty) {
  api::StreamCalls calls(client_);
  auto log = co_await calls.logs(id.str(), query, tty);
  if (log) co_return std::make_unique<api::Log>(std::move(*log));
  Error& error = log.error();
  if (error.is(api::Refusal::kNotFound) || error.is(api::Refusal::kConflict)) {
    error.code = code_of(RuntimeError::kNotFound);
  }
  co_return fail(error);
}

Task<Result<std::unique_ptr<Process>>> DockerStreams::exec(ContainerId id,
                                                           std::vector<std::string> command,
                                                           StdioOptions stdio) {
  api::StreamCalls calls(client_);
  const auto exec_id = co_await calls.create_command(id.str(), std::move(command), stdio);
  if (!exec_id) co_return fail(exec_id.error());
  co_return std::make_unique<DockerProcess>(client_, holds_, id, *exec_id, stdio);
}

Task<Result<std::unique_ptr<Process>>> DockerStreams::attach(ContainerId id, StdioOptions stdio) {
  co_return std::make_unique<DockerProcess>(client_, holds_, std::move(id), "", stdio);
}

}  // namespace minion::executor::docker
