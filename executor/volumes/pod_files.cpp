#include "executor/volumes/pod_files.h"

namespace minion::executor {

PodFiles::PodFiles(const NodeContext& node, VolumeManager& manager, const kube::Meta& pod,
                   Handlers handlers)
    : node_(node),
      pod_key_(pod.key()),
      handlers_(std::move(handlers)),
      volumes_(node.loop, node.instance, node.runtime.socket(), pod.uid, manager,
               node.api != nullptr ? &node.api->inputs : nullptr),
      warning_("removing the files of pod " + pod_key_) {}

void PodFiles::maintain() {
  if (refresher_) return;
  refresher_.emplace(node_, volumes_, handlers_.context);
}

void PodFiles::outdate() {
  if (refresher_) refresher_->outdate();
}

void PodFiles::remove(Removal removal) {
  wanted_ = removal;
  if (removed_ >= removal || removing_.running()) return;
  refresher_.reset();
  removing_ = Job(node_.loop, tear_down(removal));
}

Task<> PodFiles::tear_down(Removal removal) {
  const auto outcome = co_await volumes_.tear_down(removal);
  if (outcome) {
    removed_ = removal;
    warning_.clear();
  } else {
    warning_.report(
        fmt::format("cannot remove the files of pod {}: {}", pod_key_, outcome.error().message));
    co_await sleep(node_.loop, 1s);
  }
  handlers_.removal_ended();
}

}  // namespace minion::executor
