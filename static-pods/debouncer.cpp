#include "static-pods/debouncer.h"

#include <algorithm>

#include "common/base/encoding.h"

namespace minion::static_pods {
namespace {

// An editor renames a file away before it writes the new one.
constexpr int kSettleTimesForRemoval = 2;
// A file that is a prefix of its old content may be a copy in progress, by a program that closes
// the file between writes.
constexpr int kSettleTimesForPrefix = 10;

constexpr std::string_view kKeptRunning = "; the file's last good pods are kept";

FileNames unreadable_files(const Snapshot& snapshot) {
  FileNames names = snapshot.being_written;
  for (const Problem& problem : snapshot.problems) {
    if (problem.is_error()) names.insert(problem.file);
  }
  return names;
}

// Every problem of a refused change counts as an error, even the warning about an empty file,
// because the pods that run are then not the ones on disk.
void explain_refusal(const ManifestSet& trial, const std::string& name, std::vector<Problem>& out) {
  for (Problem problem : trial.problems) {
    if (problem.file != name) continue;
    problem.severity = Problem::Severity::kError;
    problem.text += kKeptRunning;
    out.push_back(std::move(problem));
  }
}

}  // namespace

Debouncer::Debouncer(Files last_good, Duration settle_time)
    : settle_time_(settle_time), current_(read_manifests(std::move(last_good))) {}

Debouncer::Changes Debouncer::find_changes(const Snapshot& snapshot, TimePoint now,
                                           Timing timing) const {
  const FileNames unreadable = unreadable_files(snapshot);
  Changes changes;
  const auto note = [&](const std::string& name, std::string hash, int settle_times) {
    if (unreadable.contains(name)) return;
    const auto earlier = changes_.find(name);
    const bool is_same = earlier != changes_.end() && earlier->second.hash == hash;
    TimePoint due = is_same ? earlier->second.due : now + settle_time_ * settle_times;
    if (timing == Timing::kAtOnce) due = now;
    changes[name] = {std::move(hash), due, due <= now};
  };
  for (const auto& [name, bytes] : snapshot.files) {
    const auto good = current_.files.find(name);
    const bool was_good = good != current_.files.end();
    if (was_good && good->second == bytes) continue;
    const bool is_prefix = was_good && !bytes.empty() && good->second.starts_with(bytes);
    note(name, sha256_hex(bytes), is_prefix ? kSettleTimesForPrefix : 1);
  }
  for (const auto& [name, bytes] : current_.files) {
    if (!snapshot.files.contains(name)) note(name, "", kSettleTimesForRemoval);
  }
  return changes;
}

bool Debouncer::observe(Snapshot snapshot, TimePoint now, Timing timing) {
  changes_ = find_changes(snapshot, now, timing);
  FileNames held = unreadable_files(snapshot);
  for (const auto& [name, change] : changes_) {
    if (!change.settled) held.insert(name);
  }
  snapshot_problems_ = std::move(snapshot.problems);
  for (const std::string& name : snapshot.being_written) {
    snapshot_problems_.push_back({.severity = Problem::Severity::kWarning,
                                  .file = name,
                                  .text = "it is open for writing, and is read once it is closed"});
  }

  std::string inputs;
  for (const std::string& name : held) inputs += fmt::format("{}//held/", name);
  for (const auto& [name, change] : changes_) {
    if (change.settled) inputs += fmt::format("{}//{}/", name, change.hash);
  }
  if (std::exchange(applied_, inputs) == inputs) return false;
  return apply(std::move(snapshot.files), held);
}

bool Debouncer::apply(Files wanted, const FileNames& held) {
  // A held file that was never good is given as empty, so that its backup cannot stand in for it.
  for (const std::string& name : held) {
    const auto good = current_.files.find(name);
    wanted[name] = good != current_.files.end() ? good->second : "";
  }
  FileNames unchanged;
  FileNames changed;
  for (const auto& [name, bytes] : current_.files) {
    const auto found = wanted.find(name);
    if (found != wanted.end()) (found->second == bytes ? unchanged : changed).insert(name);
  }

  // Each round restores the last good content of the files whose change was refused. That content
  // may claim a pod's name that another changed file uses, so the rounds go on until no change is
  // refused.
  std::vector<Problem> kept;
  current_.manifests.clear();
  for (;;) {
    ManifestSet trial = read_manifests(wanted, unchanged);
    const auto refused = std::erase_if(changed, [&](const std::string& name) {
      if (trial.files.contains(name)) return false;
      explain_refusal(trial, name, kept);
      wanted[name] = current_.files.at(name);
      unchanged.insert(name);
      return true;
    });
    if (refused > 0) continue;

    std::erase_if(trial.problems, [&](const Problem& problem) {
      return held.contains(problem.file) && !trial.files.contains(problem.file);
    });
    trial.problems.insert(trial.problems.begin(), kept.begin(), kept.end());
    const bool differs = trial.files != current_.files;
    current_ = std::move(trial);
    return differs;
  }
}

std::optional<TimePoint> Debouncer::next_due() const {
  std::optional<TimePoint> first;
  for (const auto& [name, change] : changes_) {
    if (!change.settled) first = std::min(first.value_or(change.due), change.due);
  }
  return first;
}

std::optional<TimePoint> Debouncer::last_due() const {
  std::optional<TimePoint> last;
  for (const auto& [name, change] : changes_) {
    if (!change.settled) last = std::max(last.value_or(change.due), change.due);
  }
  return last;
}

std::vector<Problem> Debouncer::problems() const {
  std::vector<Problem> all = snapshot_problems_;
  for (Problem& problem : all) {
    if (problem.is_error() && current_.files.contains(problem.file)) problem.text += kKeptRunning;
  }
  all.insert(all.end(), current_.problems.begin(), current_.problems.end());
  return all;
}

}  // namespace minion::static_pods
