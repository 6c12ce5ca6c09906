// Keeps a private image from pods that have no login for it, as the kubelet's policy
// NeverVerifyPreloadedImages does.
//
// An image without a record counts as preloaded, and every pod may run it. So no private image may
// ever seem to be without one:
//
//   1. Before a pull with a pod's own login, an intent is stored. An image that has no record, and
//      that some intent's pull may have brought, allows nobody.
//   2. After the pull, the image's record gains the pod's proofs.
//   3. Whatever else the pull may have brought gets an empty record, and the intent is removed.
//
// If the pull is cancelled or the executor dies, the runtime may still finish it. The intent then
// stays, and tidy() does step 3 once that can no longer happen.
#pragma once

#include <memory>

#include "executor/images/pull_files.h"

namespace minion::executor::images {

// It holds no state of its own, and must outlive its tasks.
class PullRecords {
 public:
  using Intent = std::shared_ptr<const HeldIntent>;

  PullRecords(Loop& loop, Images& images, const std::string& host_dir)
      : loop_(loop), images_(images), files_(host_dir) {}

  // Gives nothing for an image that is preloaded.
  Task<Result<std::optional<ImageAccess>>> access_to(std::string image_id);

  // `before` is what the runtime had before the pull.
  Task<Result<Intent>> begin_pull(std::string repository, const std::vector<StoredImage>& before);
  Task<Result<>> note_pull(std::string image_id, std::string repository, Proofs proofs,
                           const std::vector<StoredImage>& before);
  // Only for a pull that the runtime has said is over.
  Task<Result<>> end_pull(Intent intent);

  // Settles abandoned intents, and forgets the images that are gone. Call it every few minutes.
  Task<Result<>> tidy();

 private:
  Loop& loop_;
  Images& images_;
  PullFiles files_;
};

}  // namespace minion::executor::images
