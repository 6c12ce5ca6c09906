#include "static-pods/watcher.h"

#include <sys/inotify.h>
#include <unistd.h>

#include <algorithm>
#include <array>
#include <cerrno>
#include <set>

#include "common/base/background.h"
#include "common/base/log.h"
#include "static-pods/debouncer.h"
#include "static-pods/snapshot.h"
#include "static-pods/state_file.h"

namespace minion::static_pods {
namespace {

// What one scan of the source found.
struct ScanResult {
  bool fully_watched = false;
  Result<Snapshot> snapshot;
  bool parent_exists = false;
};

// Makes every system call on the source, which may be on a network file system that has stopped
// answering. One thread at a time may use it.
class SourceReader {
 public:
  explicit SourceReader(std::string path)
      : path_(std::move(path)), inotify_(inotify_init1(IN_NONBLOCK | IN_CLOEXEC)) {}

  // Becomes readable when the source may have changed. It is negative without inotify.
  int events() const { return inotify_.get(); }

  ScanResult scan() {
    return {renew_watches(), take_snapshot(path_), path_exists(parent_path(path_))};
  }

 private:
  // Watches whatever has the path now, and its parent for when that is replaced. Says whether all
  // changes will be reported.
  bool renew_watches() {
    constexpr std::uint32_t kNames = IN_CREATE | IN_DELETE | IN_MOVE | IN_MOVE_SELF;
    const std::set<int> now = {
        inotify_add_watch(inotify_.get(), parent_path(path_).c_str(), kNames),
        inotify_add_watch(inotify_.get(), path_.c_str(),
                          kNames | IN_MODIFY | IN_CLOSE_WRITE | IN_ATTRIB)};
    for (const int earlier : std::exchange(watches_, now)) {
      if (earlier >= 0 && !now.contains(earlier)) inotify_rm_watch(inotify_.get(), earlier);
    }
    return !now.contains(-1);
  }

  std::string path_;
  Fd inotify_;
  std::set<int> watches_;
};

std::optional<SavedState> recover_state(const Watcher::Options& options) {
  auto state = load_state(options.root_dir, options.source);
  if (state) return std::move(*state);
  log::warning("static pods: {}; going on without the last good files", state.error().message);
  return std::nullopt;
}

}  // namespace

class Watcher::Impl {
 public:
  Impl(Loop& loop, Options options, Callback on_change, std::optional<SavedState> saved)
      : options_(std::move(options)),
        on_change_(std::move(on_change)),
        has_history_(saved.has_value()),
        single_file_(saved && saved->single_file),
        debouncer_(saved ? std::move(saved->files) : Files(), options_.settle_time),
        reader_(std::make_shared<SourceReader>(options_.source)),
        scan_timer_(loop),
        notify_timer_(loop) {
    if (reader_->events() >= 0) {
      events_.emplace(loop, reader_->events());
      events_->on_readable([this] { take_events(); });
    }
    handle_scan(reader_->scan(), Debouncer::Timing::kWhenSettled);
    notify_timer_.cancel();
    scanner_ = Job(loop, scan_when_due(loop));
  }

  void reload() {
    timing_ = Debouncer::Timing::kAtOnce;
    scan_due_.notify();
  }

  bool ready() const { return ready_; }
  const std::vector<Manifest>& manifests() const { return ready_ ? debouncer_.manifests() : none_; }

  std::vector<std::string> messages(Problem::Severity severity) const {
    std::vector<std::string> all;
    if (severity == Problem::Severity::kError && !source_problem_.empty()) {
      all.push_back(fmt::format("static pods: {}; {}", source_problem_,
                                debouncer_.manifests().empty()
                                    ? "mend that, or --static-pods-config"
                                    : "the last good pods are kept"));
    }
    if (severity == Problem::Severity::kError && !save_problem_.empty()) {
      all.push_back(fmt::format("static pods: {}; a restart would forget the last good files",
                                save_problem_));
    }
    for (const Problem& problem : debouncer_.problems()) {
      if (problem.severity == severity) all.push_back("static pod " + problem.str());
    }
    return all;
  }

 private:
  void take_events() {
    std::array<char, 16384> events;
    if (read(reader_->events(), events.data(), events.size()) > 0) {
      scan_by(Clock::now() + options_.settle_time / 5);
    }
  }

  Task<> scan_when_due(Loop& loop) {
    for (;;) {
      co_await scan_due_.wait();
      // A change during this scan calls for another.
      scan_at_ = TimePoint::max();
      const auto timing = std::exchange(timing_, Debouncer::Timing::kWhenSettled);
      auto scanning =
          compute_in_background<ScanResult>(loop, [reader = reader_] { return reader->scan(); });
      auto scan = co_await scanning;
      if (!scan) scan = ScanResult{.snapshot = fail(scan.error())};
      handle_scan(std::move(*scan), timing);
    }
  }

  void handle_scan(ScanResult scan, Debouncer::Timing timing) {
    const bool fully_watched = scan.fully_watched;
    const TimePoint now = Clock::now();
    auto snapshot = interpret(std::move(scan));
    source_problem_ = snapshot ? "" : snapshot.error().message;
    const bool may_change_unseen = !snapshot || !snapshot->being_written.empty() || !fully_watched;
    bool changed = snapshot && observe(std::move(*snapshot), now, timing);

    // After a restart, the watcher waits for the files that changed meanwhile to settle. Otherwise
    // their old pods would start.
    const auto settling = snapshot ? debouncer_.last_due() : std::nullopt;
    if (!ready_at_ && has_history_) ready_at_ = settling.value_or(now);
    if (!ready_ && ready_at_ && (*ready_at_ <= now || !settling)) changed = ready_ = true;
    if (changed && ready_) notify_timer_.after(0s, on_change_);
    log_new_problems();

    scan_by(now + options_.poll_interval);
    if (may_change_unseen) scan_by(now + options_.settle_time * 2);
    if (const auto due = debouncer_.next_due(); due && snapshot) scan_by(*due);
  }

  // A source that is a single file and has been removed has no pods, since removing it is the only
  // way to stop them. A missing directory or archive keeps its pods: it is more likely being
  // replaced, or on a disk that is not mounted.
  Result<Snapshot> interpret(ScanResult scan) const {
    Result<Snapshot> snapshot = std::move(scan.snapshot);
    const bool removed =
        !snapshot && snapshot.error().is_errno(ENOENT) && single_file_ && scan.parent_exists;
    if (removed) return Snapshot{.single_file = true};
    // An archive that is being written begins as an empty file.
    if (snapshot && snapshot->single_file && has_history_ && !single_file_ &&
        !debouncer_.good_files().empty()) {
      const ManifestSet alone = read_manifests(snapshot->files);
      if (alone.files.empty())
        return fail("{} is neither an archive nor a manifest", options_.source);
    }
    return snapshot;
  }

  bool observe(Snapshot snapshot, TimePoint now, Debouncer::Timing timing) {
    // With no pods to protect yet, there is nothing to wait for.
    const bool is_first = !std::exchange(has_history_, true);
    single_file_ = snapshot.single_file;
    const bool changed = debouncer_.observe(std::move(snapshot), now,
                                            is_first ? Debouncer::Timing::kAtOnce : timing);
    if (changed || !save_problem_.empty()) {
      const auto saved =
          save_state(options_.root_dir, options_.source, debouncer_.good_files(), single_file_);
      save_problem_ = saved ? "" : saved.error().message;
    }
    return changed;
  }

  void scan_by(TimePoint deadline) {
    if (deadline >= scan_at_) return;
    scan_at_ = deadline;
    scan_timer_.at(deadline, [this] { scan_due_.notify(); });
  }

  void log_new_problems() {
    std::set<std::size_t> present;
    for (const auto severity : {Problem::Severity::kError, Problem::Severity::kWarning}) {
      for (const std::string& sentence : messages(severity)) {
        const std::size_t hash = std::hash<std::string>()(sentence);
        present.insert(hash);
        if (!logged_.contains(hash)) log::warning("{}", sentence);
      }
    }
    logged_ = std::move(present);
  }

  Options options_;
  Callback on_change_;
  bool has_history_;  // Whether the source has been read, by this process or by one before it.
  bool single_file_;
  Debouncer debouncer_;
  const std::vector<Manifest> none_;

  std::optional<TimePoint> ready_at_;
  bool ready_ = false;
  std::string source_problem_;
  std::string save_problem_;
  std::set<std::size_t> logged_;

  std::shared_ptr<SourceReader> reader_;  // A scan in the background may outlive the watcher.
  std::optional<FdWatch> events_;
  Debouncer::Timing timing_ = Debouncer::Timing::kWhenSettled;  // Of the next scan.
  Wakeup scan_due_;
  TimePoint scan_at_ = TimePoint::max();
  Timer scan_timer_;
  Timer notify_timer_;
  Job scanner_;
};

Watcher::Watcher(Loop& loop, Options options, Callback on_change) {
  options.source = absolute_path(options.source);
  auto saved = recover_state(options);
  impl_ = std::make_unique<Impl>(loop, std::move(options), std::move(on_change), std::move(saved));
}

Watcher::~Watcher() = default;

void Watcher::reload() {
  impl_->reload();
}

bool Watcher::has_been_read() const {
  return impl_->ready();
}

const std::vector<Manifest>& Watcher::manifests() const {
  return impl_->manifests();
}

std::vector<std::string> Watcher::problems() const {
  return impl_->messages(Problem::Severity::kError);
}

}  // namespace minion::static_pods
