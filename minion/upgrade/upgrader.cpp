#include "minion/upgrade/upgrader.h"

#include <fcntl.h>
#include <unistd.h>

#include <cerrno>
#include <csignal>
#include <cstdio>
#include <cstdlib>

#include "minion/upgrade/agent_watch.h"

namespace minion::upgrade {
namespace {

constexpr Duration kTimeToStepDown = 250ms;
// A process that has been killed may be stuck in the kernel.
constexpr Duration kLongestWaitForChildren = 10s;

supervisor::Command run_command_of(std::string program, const Arguments& flags) {
  Arguments words = {program_invocation_name, "run"};
  words.insert(words.end(), flags.begin(), flags.end());
  return {std::move(program), std::move(words)};
}

}  // namespace

Upgrader::Upgrader(Loop& loop, supervisor::Supervisor& supervisor, contract::Handover handover,
                   Settings settings)
    : loop_(loop),
      supervisor_(supervisor),
      handover_(std::move(handover)),
      settings_(std::move(settings)),
      area_(settings_.sandbox) {}

void Upgrader::begin() {
  job_ = Job(loop_, upgrade());
}

Task<> Upgrader::upgrade() {
  const auto order = read_file(area_.order).and_then(Json::parse).and_then(contract::decode_order);
  co_await wait_for_children_to_end();
  if (!order) {
    log::error("cannot read the order that the executor has left: {}", order.error().message);
    co_return supervisor_.resume();
  }
  log::info("trying {} in place of {}", order->revision.id, handover_.running.revision.id);
  const Result<> verdict = co_await try_out(*order);
  co_await end_trial();
  if (!verdict) co_return go_back(*order, verdict.error());
  const Error cause = become(*order);
  go_back(*order, cause);
}

Task<Result<>> Upgrader::try_out(const contract::UpgradeOrder& order) {
  contract::Handover on_trial = handover_;
  on_trial.on_trial = order;
  if (const auto report = supervisor_.info(supervisor::Role::kExecutor).report) {
    on_trial.api_server = std::get<contract::ExecutorReport>(report->details).api_server.address;
  }
  const auto handed = contract::write_handover(on_trial);
  if (!handed) co_return fail(handed.error());
  auto writer = logrotate::Writer::open(settings_.log_path, settings_.logs);
  if (!writer) co_return fail(writer.error());
  auto output = supervisor::open_pipe();
  if (!output) co_return fail(output.error());

  supervisor::Command command = run_command_of(area_.program, order.revision.arguments);
  command.handover = handed->get();
  trial_.emplace(order, own_shortcomings(), loop_.now());
  exit_.reset();
  process_.emplace(loop_, std::move(command), std::move(*output), std::move(*writer),
                   [this] { take_report(); });
  if (!process_->start()) co_return fail("{}", process_->exit_message());
  co_return co_await await_verdict();
}

Task<Result<>> Upgrader::await_verdict() {
  const AgentWatch agent(loop_, settings_.agent_endpoint, [this] {
    trial_->agent_lost();
    changed_.notify();
  });
  for (;;) {
    if (supervisor_.supervision().ending()) co_return fail("the minion is stopping");
    if (exit_) {
      const std::string& message = process_->exit_message();
      co_return fail("the new minion {}{}{}", exit_->str(), message.empty() ? "" : ": ", message);
    }
    if (const auto verdict = trial_->verdict(loop_.now())) co_return *verdict;
    const Duration left = trial_->deadline() - loop_.now();
    co_await changed_.wait_at_most(loop_, left);
  }
}

// On SIGTERM a supervisor on trial kills its children, and leaves the pods alone.
Task<> Upgrader::end_trial() {
  if (!process_) co_return;
  process_->signal(SIGTERM);
  const TimePoint deadline = loop_.now() + kTimeToStepDown;
  while (process_->pid() != 0 && loop_.now() < deadline) co_await sleep(loop_, 5ms);
  process_->signal_group(SIGKILL);
  co_await wait_for_children_to_end();
  process_.reset();
}

// The next executor and proxy need the locks and the ports of the last.
Task<> Upgrader::wait_for_children_to_end() {
  const TimePoint deadline = loop_.now() + kLongestWaitForChildren;
  while (supervisor::has_children() && loop_.now() < deadline) co_await sleep(loop_, 5ms);
}

void Upgrader::process_ended(pid_t pid, const supervisor::Exit& exit) {
  if (!process_) return;
  if (pid == process_->pid()) {
    process_->clean_up(exit);
    exit_ = exit;
    changed_.notify();
  } else {
    // It was a child of the supervisor on trial, which would have killed the helpers in its group.
    kill(-pid, SIGKILL);
  }
}

// The report that brought the verdict has the flags with which the new supervisor is started.
void Upgrader::take_report() {
  if (trial_->verdict(loop_.now())) return;
  last_report_ = decode_trial_report(Json::parse(process_->last_report().line).value_or(Json()));
  trial_->reported(last_report_, loop_.now());
  changed_.notify();
}

contract::Shortcomings Upgrader::own_shortcomings() const {
  contract::Shortcomings all;
  for (const supervisor::Child& child : supervisor_.supervision().children()) {
    if (child.state == supervisor::State::kFailed) {
      all.by_subject.emplace(to_string(child.role), "it cannot run");
    } else if (const auto report = supervisor_.info(child.role).report) {
      all.add(*report);
    }
  }
  return all;
}

// It returns only if the program cannot be run. The lock stays held, since another minion on this
// host would take this one for dead without it, and remove its containers.
Error Upgrader::become(const contract::UpgradeOrder& order) {
  if (supervisor_.supervision().ending()) return {"the minion is stopping"};
  const auto handed = contract::write_handover({.running = {.revision = order.revision},
                                                .accepted = order,
                                                .root_lock = settings_.root_lock});
  if (!handed) return handed.error();
  const std::string program = settings_.sandbox + "/minion";
  if (std::rename(area_.program.c_str(), program.c_str()) != 0) {
    return fail_errno("cannot rename {}", area_.program).value();
  }
  log::info("{} is healthy, and replaces this supervisor", order.revision.id);
  for (const int kept : {handed->get(), settings_.root_lock}) fcntl(kept, F_SETFD, 0);
  setenv(contract::kHandoverVariable, std::to_string(handed->get()).c_str(), 1);
  Error error = supervisor::replace_process(run_command_of(program, last_report_.flags));
  unsetenv(contract::kHandoverVariable);
  return error;
}

void Upgrader::go_back(const contract::UpgradeOrder& order, const Error& cause) {
  log::error("going back to {}, since {} has failed: {}", handover_.running.revision.id,
             order.revision.id, cause.message);
  last_report_ = {};
  handover_.running.upgrade = {order.attempt, order.revision.id, contract::UpgradeStage::kFailed,
                               cause.message};
  // The scheduler would tell its operator that the old minion runs on.
  if (supervisor_.supervision().ending()) handover_.running.upgrade.reset();
  if (const auto handed = contract::write_handover(handover_)) {
    dup3(handed->get(), settings_.executors_handover, O_CLOEXEC);
  } else {
    log::error("cannot tell the executor why: {}", handed.error().message);
  }
  supervisor_.resume();
}

}  // namespace minion::upgrade
