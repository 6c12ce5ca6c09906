#include "executor/upgrade/stager.h"

#include "common/base/within.h"
#include "executor/upgrade/download.h"

namespace minion::executor {

using contract::UpgradeStage;

UpgradeStager::UpgradeStager(Node& node, ExtensionKeeper& extensions, const std::string& sandbox,
                             Handlers handlers)
    : node_(node),
      loop_(node.dependencies().loop),
      extensions_(extensions),
      handover_(*node.dependencies().handover),
      area_(sandbox),
      handlers_(std::move(handlers)),
      status_(handover_.running.upgrade) {
  const auto& trial = handover_.on_trial;
  if (trial) {
    status_ = {trial->attempt, trial->revision.id, UpgradeStage::kOnTrial};
    set_needs(trial->needs);
  } else {
    release();
  }
}

bool UpgradeStager::handle_message(JsonView message) {
  if (const auto query = contract::decode_query(message)) {
    if (status_ && status_->attempt == query->called_off) cancel();
  } else if (auto order = contract::decode_order(message)) {
    const bool is_known = status_ && status_->attempt == order->attempt;
    const bool runs_already = order->revision.id == handover_.running.revision.id;
    if (takes_orders_ && !is_known && !runs_already) start(std::move(*order));
  } else {
    return false;
  }
  send_report();
  return true;
}

contract::RevisionReport UpgradeStager::report() const {
  contract::RevisionReport report = handover_.running;
  report.upgrade = status_;
  if (handover_.on_trial) {
    const contract::DaemonReport own = node_.report(nullptr, {});
    contract::Shortcomings all;
    all.add(own);
    report.upgrade->message = !all.by_subject.empty() ? all.by_subject.begin()->second
                              : !all.problems.empty() ? all.problems.front()
                                                      : own.unfinished;
  }
  return report;
}

void UpgradeStager::send_report() {
  handlers_.send(contract::encode_revision_report(report()).dump());
}

void UpgradeStager::stop() {
  takes_orders_ = false;
  if (!handover_.on_trial) cancel();
}

// An attempt that has reached its trial has no job, and only the supervisor can end it.
void UpgradeStager::cancel() {
  if (handover_.on_trial) objection_ = "the scheduler has called the upgrade off";
  if (!job_.running()) return;
  log::info("the upgrade to {} is no longer wanted", status_->revision);
  job_.cancel();
  status_.reset();
  release();
}

void UpgradeStager::start(contract::UpgradeOrder order) {
  cancel();
  log::info("upgrading to {}", order.revision.id);
  status_ = {order.attempt, order.revision.id, UpgradeStage::kDownloading};
  set_needs(order.needs);
  job_ = Job(loop_, carry_out(std::move(order)));
}

Task<> UpgradeStager::carry_out(contract::UpgradeOrder order) {
  Result<> staged = co_await download(order);
  if (staged) staged = co_await wait_for_mesos(order);
  if (staged) co_await wait_for_pods(order.timeout);
  if (staged) staged = replace_file(area_.order, contract::encode_order(order).dump());
  if (staged) {
    log::info("handing {} to the supervisor; pods are left running", order.revision.id);
    co_return handlers_.staged();
  }
  release();
  log::error("cannot upgrade to {}: {}", order.revision.id, staged.error().message);
  move_to(UpgradeStage::kFailed, staged.error().message);
}

Task<Result<>> UpgradeStager::download(const contract::UpgradeOrder& order) {
  if (auto made = make_directories(area_.directory, 0700); !made) co_return made;
  auto downloading =
      within(loop_, order.timeout,
             download_program(loop_, node_.dependencies().make_transport, order, area_.program));
  const std::optional<Result<>> in_time = co_await downloading;
  const Result<> outcome =
      in_time.value_or(fail("it is not here after {}", format_duration(order.timeout)));
  if (outcome) co_return outcome;
  co_return fail(outcome.error(), "cannot download {}", order.program_url);
}

Task<Result<>> UpgradeStager::wait_for_mesos(const contract::UpgradeOrder& order) {
  for (const TimePoint deadline = loop_.now() + order.timeout;;) {
    const std::string lacking = extensions_.what_minion_lacks();
    if (lacking.empty()) co_return Result<>();
    if (loop_.now() >= deadline) {
      co_return fail(
          "the minion and its static pods need {}, which Mesos has not offered within {}; make "
          "room on the agent, or roll with --evict",
          lacking, format_duration(order.timeout));
    }
    if (status_->message != lacking) move_to(UpgradeStage::kWaitingForMesos, lacking);
    co_await sleep(loop_, 100ms);
  }
}

// It gives up waiting and goes on, so that no tenant can hold an upgrade back for good.
Task<> UpgradeStager::wait_for_pods(Duration longest) {
  for (const TimePoint deadline = loop_.now() + longest; loop_.now() < deadline;) {
    const std::string unfinished = node_.unfinished_work();
    if (unfinished.empty()) break;
    if (status_->message != unfinished) move_to(UpgradeStage::kWaitingForPods, unfinished);
    co_await sleep(loop_, 100ms);
  }
}

void UpgradeStager::move_to(UpgradeStage stage, std::string message) {
  status_->stage = stage;
  status_->message = std::move(message);
  send_report();
}

// Gives up whatever an attempt has taken, even one of an earlier executor's.
void UpgradeStager::release() {
  if (const auto removed = remove_tree(area_.directory); !removed) {
    log::warning("{}", removed.error().message);
  }
  set_needs({});
}

// Until an order has been accepted, the running revision keeps all that it needs too.
void UpgradeStager::set_needs(const contract::MinionNeeds& of_order) {
  contract::MinionNeeds needs;
  if (handover_.accepted) needs = handover_.accepted->needs;
  needs.size = larger(needs.size, of_order.size);
  needs.ports.insert(needs.ports.end(), of_order.ports.begin(), of_order.ports.end());
  extensions_.set_minion_needs(std::move(needs));
  node_.sync_soon();
}

}  // namespace minion::executor
