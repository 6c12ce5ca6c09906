#include "executor/runtime/sweep.h"

#include <unistd.h>

#include <map>

#include "common/base/background.h"
#include "common/base/files.h"
#include "common/base/log.h"
#include "executor/instance/host_mounts.h"
#include "executor/instance/lock.h"
#include "executor/runtime/logs/pod_logs.h"

namespace minion::executor {
namespace {

struct Leftovers {
  Owner owner;
  std::vector<HostContainers::Entry> containers;
};

std::string registration_path(const Instance& instance) {
  return instance.memory_dir() + ".json";
}

std::map<std::string, Leftovers> find_other_instances(
    const std::vector<HostContainers::Entry>& containers, const Instance& self) {
  std::map<std::string, Leftovers> found;
  for (const HostContainers::Entry& container : containers) {
    Leftovers& leftovers = found[container.owner.instance.id];
    leftovers.owner = container.owner;
    leftovers.containers.push_back(container);
  }
  const std::string directory = parent_path(registration_path(self));
  for (const auto& name : list_directory(directory).value_or(std::vector<std::string>())) {
    const auto json = read_file(directory + "/" + name, kibibytes(64)).and_then(Json::parse);
    const auto owner = json ? decode_owner(json->string_map()) : std::nullopt;
    if (owner && owner->instance.under_mesos()) found[owner->instance.id].owner = *owner;
  }
  found.erase(self.id);
  return found;
}

// A sweep removes no cgroup but that of the dead instance's own Mesos container.
bool has_mesos_cgroup(const Owner& owner) {
  return base_name(owner.cgroup) == owner.instance.id;
}

bool is_dead(const Owner& owner, LockState lock_state, const Result<cgroups::Tree>& tree) {
  if (lock_state != LockState::kUnknown) return lock_state != LockState::kHeld;
  // The root directory cannot be seen. Mesos may have deleted the sandbox, or it may be in another
  // mount namespace, so the instance's cgroup decides.
  if (!has_mesos_cgroup(owner)) return true;
  return tree && !tree->has_processes(owner.cgroup) && !tree->has_processes(owner.cgroup + "/leaf");
}

std::vector<Leftovers> find_dead_instances(const std::vector<HostContainers::Entry>& containers,
                                           const Result<cgroups::Tree>& tree,
                                           const Instance& self) {
  std::vector<Leftovers> dead;
  for (auto& [id, leftovers] : find_other_instances(containers, self)) {
    const LockState lock_state = read_lock_state(leftovers.owner.instance);
    if (is_dead(leftovers.owner, lock_state, tree)) dead.push_back(std::move(leftovers));
  }
  return dead;
}

Result<> remove_secrets_and_mounts(const std::string& socket, const Instance& instance) {
  const std::string directory = instance.memory_dir();
  for (const auto& pod : list_directory(directory).value_or(std::vector<std::string>())) {
    if (auto released = release_mounts(socket, directory + "/" + pod); !released) return released;
  }
  return remove_tree(directory);
}

// Logs what the runtime refuses to remove, and fails only if it does not answer.
Task<Result<>> sweep_one(Loop& loop, HostContainers& runtime, const Result<cgroups::Tree>& tree,
                         const Leftovers& leftovers) {
  const Instance& instance = leftovers.owner.instance;
  log::info("removing {} containers, and the secrets and mounts, of the dead instance {}",
            leftovers.containers.size(), instance.id);
  // These go first, since logs may take long to copy.
  auto removing = in_background(loop, [socket = runtime.socket(), dead = instance] {
    return remove_secrets_and_mounts(socket, dead);
  });
  Result<> outcome = co_await removing;
  for (const auto& container : leftovers.containers) {
    if (!container.identity.is_sandbox() && is_instance_id(container.identity.pod_uid.str())) {
      co_await runtime.finish_log(container);
    }
    const auto removed = co_await runtime.remove(container.id);
    if (!removed && removed.error().is(RuntimeError::kUnavailable)) co_return removed;
    if (!removed) outcome = removed;
  }
  if (outcome) {
    auto finishing = in_background(loop, [tree, owner = leftovers.owner] {
      if (tree && has_mesos_cgroup(owner)) tree->remove_recursively(owner.cgroup);
      unlink(registration_path(owner.instance).c_str());
      return Result<>();
    });
    outcome = co_await finishing;
  }
  if (!outcome) {
    log::warning("clearing up after the instance {}: {}", instance.id, outcome.error().message);
  }
  co_return Result<>();
}

}  // namespace

Result<> register_for_sweeping(const Owner& owner) {
  if (!owner.instance.under_mesos()) return {};
  return replace_file(registration_path(owner.instance), Json(encode_owner(owner)).dump());
}

Task<Result<>> sweep(Loop& loop, HostContainers& runtime, const Result<cgroups::Tree>& tree,
                     Instance self, PodLogOptions logs) {
  const auto containers = co_await runtime.list_under_mesos();
  if (!containers) co_return fail(containers.error(), "listing containers");
  // The others' directories may be on a disk that has stopped answering.
  auto looking =
      compute_in_background<std::vector<Leftovers>>(loop, [listed = *containers, tree, self, logs] {
        remove_orphaned_logs(logs, self.disk_dir());
        return find_dead_instances(listed, tree, self);
      });
  const auto dead = co_await looking;
  if (!dead) {
    log::warning("looking for dead instances: {}", dead.error().message);
    co_return Result<>();
  }
  for (const Leftovers& leftovers : *dead) {
    const auto swept = co_await sweep_one(loop, runtime, tree, leftovers);
    if (!swept) {
      co_return fail(swept.error(), "clearing up after the instance {}",
                     leftovers.owner.instance.id);
    }
  }
  co_return Result<>();
}

}  // namespace minion::executor
