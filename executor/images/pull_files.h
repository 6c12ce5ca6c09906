// The files in HOST/pulls/, which all minions of a host share. Each call blocks, and each write
// waits for the disk: the runtime's image outlasts a power cut, and so must the record of it.
#pragma once

#include <functional>

#include "common/base/files.h"
#include "common/base/time.h"
#include "executor/images/image_access.h"

namespace minion::executor::images {

// The file of a pull that is under way. It is locked for as long as this lives.
struct HeldIntent {
  PullIntent intent;
  std::string path;
  Fd lock;
};

class PullFiles {
 public:
  explicit PullFiles(const std::string& host_dir)
      : records_(host_dir + "/pulls/images"), intents_(host_dir + "/pulls/intents") {}

  // A record that is damaged allows nobody.
  Result<std::optional<ImageAccess>> read_record(const std::string& image_id) const;
  // Changes the image's record, or makes one from `fresh` if there is none.
  Result<> update_record(ImageAccess fresh, const std::function<void(ImageAccess&)>& change,
                         WallTime now) const;
  // Removes the records of all other images, unless they were updated since the list was asked for.
  Result<> keep_records_of(const std::vector<StoredImage>& images, WallTime listed) const;
  bool is_empty() const;

  Result<HeldIntent> write_intent(PullIntent intent, WallTime now) const;
  Result<std::vector<PullIntent>> read_intents() const;
  bool may_have_intents() const;
  // Those that nobody has held since `idle_since`, as far as earlier calls have seen.
  Result<std::vector<HeldIntent>> find_abandoned_intents(WallTime idle_since, WallTime now) const;
  // Gives each image that the pull may have brought a record, and then removes the intent.
  Result<> settle(const HeldIntent& held, const std::vector<StoredImage>& images,
                  WallTime now) const;

 private:
  std::string record_path(const std::string& image_id) const;

  std::string records_;
  std::string intents_;
};

}  // namespace minion::executor::images
