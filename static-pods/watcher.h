#pragma once

#include <memory>
#include <string>
#include <vector>

#include "common/base/loop.h"
#include "static-pods/manifest.h"

namespace minion::static_pods {

// Follows a directory, a file or an archive. A file that is broken, empty or still being written,
// and a source that cannot be read, keep their last good pods, also across a restart.
class Watcher {
 public:
  struct Options {
    std::string source;
    std::string root_dir;          // Holds the last good files, as static-pods.state.
    Duration poll_interval = 20s;  // For the changes that inotify does not report.
    Duration settle_time = 1s;     // For how long a file must stay the same before it counts.
  };

  // Reads the source before it returns. Afterwards `on_change` is called from the loop whenever
  // manifests() or has_been_read() may have changed. Problems are logged here, once each.
  Watcher(Loop& loop, Options options, Callback on_change);
  Watcher(const Watcher&) = delete;
  ~Watcher();

  // Reads the source again, and takes its files as they are without waiting for them to settle.
  void reload();

  // Until this is true, manifests() is empty and says nothing about which pods should run.
  bool has_been_read() const;

  const std::vector<Manifest>& manifests() const;

  // The errors, a sentence each, for `minion status`. Warnings go to the log alone.
  std::vector<std::string> problems() const;

 private:
  class Impl;
  std::unique_ptr<Impl> impl_;
};

}  // namespace minion::static_pods
