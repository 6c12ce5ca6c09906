#include "executor/runtime/sweep.h"

#include <unistd.h>

#include <map>

#include "common/base/background.h"
#include "common/base/files.h"
#include "common/base/log.h"
#include "executor/runtime/host_mounts.h"
#include "executor/runtime/instance_lock.h"

namespace minion::executor {
namespace {

struct Remains {
  Owner owner;
  std::vector<ContainerId> containers;
};

std::string registration_path(const Instance& instance) {
  return instance.memory_dir() + ".json";
}

std::map<std::string, Remains> find_other_instances(
    const std::vector<docker::ContainerSummary>& containers, const Instance& self) {
  std::map<std::string, Remains> found;
  for (const docker::ContainerSummary& container : containers) {
    if (const auto labels = decode_labels(container)) {
      Remains& remains = found[labels->owner.instance.id];
      remains.owner = labels->owner;
      remains.containers.emplace_back(container.id);
    }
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

// The only cgroup that is an instance's to lose is that of its own Mesos container.
bool has_mesos_cgroup(const Owner& owner) {
  return base_name(owner.cgroup) == owner.instance.id;
}

bool is_dead(const Owner& owner, Claim claim, const Result<cgroups::Tree>& tree) {
  if (claim != Claim::kUnknown) return claim != Claim::kHeld;
  // Mesos deletes old sandboxes, but a live one may also be in a mount namespace that is not ours.
  if (!has_mesos_cgroup(owner)) return true;
  return tree && !tree->has_processes(owner.cgroup) && !tree->has_processes(owner.cgroup + "/leaf");
}

std::vector<Remains> find_dead_instances(const std::vector<docker::ContainerSummary>& containers,
                                         const Result<cgroups::Tree>& tree, const Instance& self) {
  std::vector<Remains> dead;
  for (auto& [id, remains] : find_other_instances(containers, self)) {
    const Claim claim = probe_claim(remains.owner.instance);
    if (is_dead(remains.owner, claim, tree)) dead.push_back(std::move(remains));
  }
  return dead;
}

Result<> release_all_mounts(const std::string& socket, const Instance& instance) {
  const std::string directory = instance.memory_dir();
  for (const auto& pod : list_directory(directory).value_or(std::vector<std::string>())) {
    if (auto released = release_mounts(socket, directory + "/" + pod); !released) return released;
  }
  return {};
}

Result<> remove_files_and_cgroups(const Owner& owner, const Result<cgroups::Tree>& tree) {
  const Instance& instance = owner.instance;
  if (tree && has_mesos_cgroup(owner)) tree->remove_recursively(owner.cgroup);
  auto removed = remove_tree(instance.memory_dir());
  // Another instance may have taken the directory over while the containers were being removed.
  if (removed && probe_claim(instance) == Claim::kAbandoned) {
    removed = remove_tree(instance.disk_dir());
  }
  if (removed) unlink(registration_path(instance).c_str());
  return removed;
}

// Docker's refusals are for the log, and its silence for the caller.
Task<Result<>> sweep_one(docker::Client& docker, const Result<cgroups::Tree>& tree,
                         const Remains& remains) {
  const std::string& id = remains.owner.instance.id;
  log::info("removing {} containers, and the volumes, of the dead instance {}",
            remains.containers.size(), id);
  Result<> outcome;
  for (const ContainerId& container : remains.containers) {
    const auto removed = co_await docker.remove(container.str());
    if (!removed && !removed.error().as<docker::Refusal>()) co_return removed;
    if (!removed) outcome = removed;
  }
  // A container that is left may still be using its volumes.
  if (outcome) {
    // An emptyDir can hold millions of files.
    auto removing =
        in_background(docker.loop(), [socket = docker.socket(), tree, owner = remains.owner] {
          return release_all_mounts(socket, owner.instance).and_then([&] {
            return remove_files_and_cgroups(owner, tree);
          });
        });
    outcome = co_await removing;
  }
  if (!outcome) log::warning("clearing up after the instance {}: {}", id, outcome.error().message);
  co_return Result<>();
}

}  // namespace

Result<> register_for_sweeping(const Owner& owner) {
  if (!owner.instance.under_mesos()) return {};
  return replace_file(registration_path(owner.instance), Json(encode_owner(owner)).dump());
}

Task<Result<>> sweep(docker::Client& docker, const Result<cgroups::Tree>& tree, Instance self) {
  const auto containers = co_await docker.list(select_mesos_instances());
  if (!containers) co_return fail(containers.error(), "listing containers");
  // The others' directories may be on a disk that has stopped answering.
  auto looking = compute_in_background<std::vector<Remains>>(
      docker.loop(),
      [listed = *containers, tree, self] { return find_dead_instances(listed, tree, self); });
  const auto dead = co_await looking;
  if (!dead) {
    log::warning("looking for dead instances: {}", dead.error().message);
    co_return Result<>();
  }
  for (const Remains& remains : *dead) {
    const auto swept = co_await sweep_one(docker, tree, remains);
    if (!swept) {
      co_return fail(swept.error(), "clearing up after the instance {}", remains.owner.instance.id);
    }
  }
  co_return Result<>();
}

}  // namespace minion::executor
