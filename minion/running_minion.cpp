#include "minion/running_minion.h"

#include <fcntl.h>
#include <unistd.h>

#include "common/base/process.h"
#include "common/base/stall_detector.h"
#include "minion/supervisor/root_lock.h"
#include "minion/upgrade/on_trial.h"

namespace minion {

using supervisor::Supervisor;

RunningMinion::RunningMinion(RunOptions options, Arguments flags,
                             std::optional<contract::Handover> handover)
    : options_(std::move(options)),
      flags_(std::move(flags)),
      handover_(std::move(handover)),
      root_dir_(absolute_path(options_.node().root_dir)) {}

Result<> RunningMinion::open(Supervisor::Settings settings, Fd parent) {
  // During a trial, the lock, the pid file and the status socket stay the old supervisor's.
  if (is_on_trial()) {
    const std::string& pid_file = options_.pid_file;
    if (!pid_file.empty() && access(parent_path(absolute_path(pid_file)).c_str(), W_OK) != 0) {
      return fail_errno("--pid-file: cannot write {}", pid_file);
    }
    settings.on_trial = true;
    if (auto opened = open_supervisor(std::move(settings)); !opened) return opened;
    trial_reports_.emplace(
        loop_, Fd(supervisor::kReportDescriptor), upgrade::kBetweenTrialReports, [this] {
          return encode(upgrade::describe_trial(snapshot(), flags_, Clock::now())).dump();
        });
    return {};
  }
  const bool replaces_another = handover_ && handover_->accepted;
  settings.executor_has_run = replaces_another;
  Result<> opened = take_lock();
  if (opened && parent) opened = open_daemon_output(std::move(parent));
  if (opened) opened = open_supervisor(std::move(settings));
  if (!opened) return opened;
  opened = open_to_operators();
  if (opened || !replaces_another) return opened;
  // There is no way back now, and an exit would end the pods.
  log::error("{}", opened.error().message);
  return {};
}

int RunningMinion::run() {
  const StallDetector stalls(loop_);
  return supervisor_->run();
}

Result<> RunningMinion::take_lock() {
  if (handover_ && handover_->root_lock >= 0) {
    lock_.reset(std::exchange(handover_->root_lock, -1));
    fcntl(lock_.get(), F_SETFD, FD_CLOEXEC);
    return {};
  }
  return supervisor::lock_root_directory(root_dir_).map(
      [this](Fd lock) { lock_ = std::move(lock); });
}

Result<> RunningMinion::open_daemon_output(Fd parent) {
  auto writer = logrotate::Writer::open(supervisor::log_path(root_dir_, "minion"), options_.logs);
  if (!writer) return fail(writer.error());
  auto messages = supervisor::open_pipe();
  if (!messages) return fail(messages.error());
  daemon_output_.emplace(loop_, std::move(parent), std::move(*messages), std::move(*writer));
  return {};
}

Result<> RunningMinion::open_supervisor(Supervisor::Settings settings) {
  if (handover_) {
    auto handed = contract::write_handover(*handover_);
    if (!handed) return fail(handed.error());
    executors_handover_ = std::move(*handed);
    settings.executor.handover = executors_handover_.get();
  }
  auto opened = Supervisor::open(loop_, settings, [this](auto reached) { on_milestone(reached); });
  if (!opened) return fail(opened.error());
  supervisor_ = std::move(*opened);
  if (!handover_ || is_on_trial()) return {};

  upgrader_.emplace(
      loop_, *supervisor_, *std::exchange(handover_, std::nullopt),
      upgrade::Upgrader::Settings{environment_variable("MESOS_DIRECTORY"),
                                  environment_variable("MESOS_AGENT_ENDPOINT"),
                                  supervisor::log_path(root_dir_, "upgrade"), options_.logs,
                                  lock_.get(), executors_handover_.get()});
  supervisor_->on_other_exit = std::bind_front(&upgrade::Upgrader::process_ended, &*upgrader_);
  return {};
}

Result<> RunningMinion::open_to_operators() {
  auto server =
      status::Server::open(loop_, options_.node().runtime_dir, [this] { return describe(); });
  if (!server) return fail(server.error());
  status_ = std::move(*server);
  if (options_.pid_file.empty()) return {};
  const auto written = pid_file_.write(options_.pid_file);
  return written ? written : fail(written.error(), "--pid-file");
}

void RunningMinion::on_milestone(Milestone milestone) {
  switch (milestone) {
    case Milestone::kReady:
      if (daemon_output_) daemon_output_->detach();
      log::info("minion {} is running{}; its logs are in {}", version(),
                supervisor_->supervision().children().size() > 1 ? "" : " without a proxy",
                root_dir_);
      return service_manager_.ready();
    case Milestone::kReloading: return service_manager_.reloading();
    case Milestone::kReloaded: return service_manager_.ready();
    case Milestone::kSuspended: return upgrader_ ? upgrader_->begin() : supervisor_->resume();
    case Milestone::kStopping:
      if (upgrader_) upgrader_->minion_stopping();
      return service_manager_.stopping();
  }
}

status::SupervisorSnapshot RunningMinion::snapshot() const {
  status::SupervisorSnapshot snapshot{.pid = getpid(),
                                      .root_dir = root_dir_,
                                      .under_mesos = under_mesos(),
                                      .started_at = started_at_,
                                      .stopping = supervisor_->supervision().ending(),
                                      .suspended = supervisor_->supervision().suspended()};
  for (const supervisor::Child& child : supervisor_->supervision().children()) {
    snapshot.children.push_back({child, supervisor_->info(child.role)});
  }
  return snapshot;
}

Json RunningMinion::describe() const {
  if (upgrader_ && upgrader_->status_on_trial()) {
    return Json(upgrader_->status_on_trial()).set("pid", getpid());
  }
  return encode(status::describe(snapshot(), Clock::now()));
}

}  // namespace minion
