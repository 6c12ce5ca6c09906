// Brings one pod's object in the API server into line: its status, and its deletion.
#pragma once

#include <memory>
#include <optional>

#include "common/kube/client.h"
#include "common/kube/pod.h"

namespace minion::executor {

// Whether the stored status says all that `wanted` does. Others may add conditions of their own.
bool shows_status(const kube::PodStatus& stored, const kube::PodStatus& wanted);

class PodRecord {
 public:
  struct Wanted {
    std::shared_ptr<const kube::Pod> object;  // As last seen. Null when there is none to write to.
    kube::PodStatus status;
    // Deletion begins before the status is written, so that the pod's end does not look like a
    // failure of its own, and finishes after it.
    std::optional<Duration> begin_deletion;
    bool finish_deletion = false;
  };

  // `trouble` is shared by all pods. `on_progress` is called after each write.
  PodRecord(kube::Client& client, log::Trouble& trouble, Callback on_progress);

  void want(Wanted wanted);
  bool up_to_date() const { return next_write() == Write::kNone; }

 private:
  enum class Write { kNone, kBeginDeletion, kStatus, kFinishDeletion };

  Write next_write() const;
  Task<> catch_up();
  Task<Result<Json>> send(Write write);

  kube::Client& client_;
  log::Trouble& trouble_;
  Callback on_progress_;
  Wanted wanted_;

  // What has been done that the watch may not show yet.
  std::optional<kube::PodStatus> written_;
  std::string written_over_;  // A resource version.
  kube::Uid deletion_begun_;
  kube::Uid gone_;

  Job job_;
};

}  // namespace minion::executor
