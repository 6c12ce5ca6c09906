#include "executor/volumes/migration.h"

#include <fcntl.h>
#include <unistd.h>

#include <cerrno>
#include <cstdio>

#include "common/base/background.h"
#include "common/base/backoff.h"
#include "common/base/program.h"
#include "executor/instance/lock.h"
#include "executor/instance/pod_directories.h"

namespace minion::executor {
namespace {

Result<> rename_directory(const std::string& source, const std::string& target) {
  if (::rename(source.c_str(), target.c_str()) == 0) return {};
  return fail_errno("cannot move {} to {}", source, target);
}

Result<> sync_file_system(const std::string& directory) {
  const auto opened = open_file(directory, O_RDONLY | O_DIRECTORY);
  if (!opened) return fail(opened.error());
  if (::syncfs(opened->get()) != 0) return fail_errno("cannot write {} to disk", directory);
  return {};
}

Task<Result<>> remove_in_background(Loop& loop, const std::string& path) {
  return in_background(loop, [path] { return remove_tree(path); });
}

}  // namespace

Migration::Migration(const NodeContext& node, Callback on_ended)
    : node_(node), on_ended_(std::move(on_ended)) {
  for (auto& [uid, from] : find_pods_in_sandboxes(node.instance)) {
    pending_[kube::Uid(uid)].from = std::move(from);
  }
  if (path_exists(drafts())) removing_drafts_ = Job(node.loop, remove_drafts());
}

std::vector<kube::Uid> Migration::pods() const {
  std::vector<kube::Uid> uids;
  uids.reserve(pending_.size());
  for (const auto& [uid, pending] : pending_) uids.push_back(uid);
  return uids;
}

bool Migration::holds_back(const PodSources& sources, const NodeState& node_state) {
  const auto found = pending_.find(sources.uid);
  if (found == pending_.end()) return false;
  Pending& pending = found->second;
  PodPointer pod = sources.in_manifests ? sources.in_manifests : sources.in_api;
  if (!pod) pod = sources.summary;
  const bool wanted = pod != nullptr;
  if (!wanted && !(node_state.api_known && node_state.manifests_known)) return true;
  if (std::exchange(pending.wanted, wanted) != wanted || !pending.job.running()) {
    pending.job = Job(node_.loop, keep_trying(sources.uid, pending.from, pod));
  }
  return true;
}

Task<> Migration::keep_trying(kube::Uid uid, Instance from, PodPointer pod) {
  Random random = node_.loop.make_random();
  for (Backoff backoff(5s, 5min);;) {
    const Result<> done = co_await carry_over(uid, from, pod != nullptr);
    if (done) break;
    const std::string message = fmt::format(
        "The pod's files are still in an earlier minion's sandbox: {}", done.error().message);
    if (pod) {
      node_.record_warning(*pod, "", "FailedMount", message);
    } else {
      log::warning("pod {}: {}", uid, message);
    }
    co_await sleep(node_.loop, backoff.next(random));
  }
  on_ended_();
  pending_.erase(uid);
}

Task<Result<>> Migration::carry_over(kube::Uid uid, Instance from, bool wanted) {
  const std::string source = from.disk_dir() + "/" + uid.str();
  const std::string target = node_.instance.disk_dir() + "/" + uid.str();
  const bool is_ours = from.root_dir == node_.instance.root_dir;
  if (!is_ours && read_lock_state(from) == LockState::kHeld) {
    co_return fail("the minion in {} has not ended", from.root_dir);
  }
  if (wanted) {
    // Mesos may have collected the sandbox meanwhile.
    if (path_exists(target) || !path_exists(source)) co_return Result<>();
    log::info("pod {}: moving its files from {} to {}", uid, source, target);
    Result<> moved = rename_directory(source, target);
    if (moved || !moved.error().is_errno(EXDEV)) co_return moved;
    moved = co_await copy_across(source, target);
    if (!moved) {
      removing_drafts_ = Job(node_.loop, remove_drafts());
      co_return fail(moved.error(), "copying {} to --host-dir", source);
    }
  } else if (path_exists(drafts())) {
    removing_drafts_ = Job(node_.loop, remove_drafts());
  }
  co_return co_await remove_in_background(node_.loop, source);
}

// cp keeps owners, modes, times, links, holes, special files and extended attributes.
Task<Result<>> Migration::copy_across(std::string source, std::string target) {
  const auto permit = co_await one_copy_.acquire();
  Result<> done = co_await remove_in_background(node_.loop, drafts());
  if (done) done = make_directories(drafts(), 0700);
  if (!done) co_return done;

  // The cp of a killed executor may still be writing under the name that it was given.
  const std::string draft = fmt::format("{}/{}.{}", drafts(), base_name(target), ::getpid());
  Invocation invocation{.command = {"cp", "-a", source, draft}, .timeout = 24h};
  auto copying = run_to_exit(node_.loop, std::move(invocation));
  const auto copied = co_await copying;
  if (!copied) co_return fail(copied.error());
  if (copied->code != 0) co_return fail("{}", copied->first_line);

  auto placing = in_background(node_.loop, [draft, target] {
    return sync_file_system(draft)
        .and_then([&] { return rename_directory(draft, target); })
        .and_then([&] { return remove_tree(parent_path(draft)); })
        .and_then([&] { return sync_file_system(target); });
  });
  co_return co_await placing;
}

Task<> Migration::remove_drafts() {
  const auto permit = co_await one_copy_.acquire();
  const Result<> removed = co_await remove_in_background(node_.loop, drafts());
  if (!removed) log::warning("{}", removed.error().message);
}

}  // namespace minion::executor
