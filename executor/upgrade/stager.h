// The executor's part in an upgrade. It tells the scheduler what the minion runs. For an order, it
// downloads the program, has Mesos hold what the new static pods need, and waits for pods' hooks
// and stops to end. The supervisor does the rest; see minion/upgrade/upgrader.h.
//
// This work is not the supervisor's, since a fault in that process ends every pod.
#pragma once

#include "common/contract/handover.h"
#include "executor/resources/extension_keeper.h"

namespace minion::executor {

class UpgradeStager {
 public:
  struct Handlers {
    std::function<void(std::string_view message)> send;  // To the scheduler.
    Callback staged;                                     // The executor is to exit.
  };

  // The node must have a handover. The references must outlive the stager.
  UpgradeStager(Node& node, ExtensionKeeper& extensions, const std::string& sandbox,
                Handlers handlers);

  // Returns false for a message of another kind.
  bool handle_message(JsonView message);
  void send_report();
  // For a minion that is shutting down. It takes no more orders.
  void stop();

  contract::RevisionReport report() const;
  // See contract::DaemonReport.
  const std::string& objection() const { return objection_; }

 private:
  void start(contract::UpgradeOrder order);
  void cancel();
  Task<> carry_out(contract::UpgradeOrder order);
  Task<Result<>> download(const contract::UpgradeOrder& order);
  Task<Result<>> wait_for_mesos(const contract::UpgradeOrder& order);
  Task<> wait_for_pods(Duration longest);
  void move_to(contract::UpgradeStage stage, std::string message = "");
  void release();
  void set_needs(const contract::MinionNeeds& of_order);

  Node& node_;
  Loop& loop_;
  ExtensionKeeper& extensions_;
  const contract::Handover& handover_;
  const contract::StagingArea area_;
  Handlers handlers_;
  std::optional<contract::UpgradeStatus> status_;
  std::string objection_;
  bool takes_orders_ = !handover_.on_trial;
  Job job_;
};

}  // namespace minion::executor
