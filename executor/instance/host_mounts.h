// Mounts that the container runtime can see. Mesos may give the executor a mount namespace of its
// own, so they are made in the runtime's, where they also outlive the executor.
#pragma once

#include <cstdint>
#include <functional>
#include <optional>
#include <string>

#include "common/base/files.h"
#include "common/base/mountinfo.h"

namespace minion::executor {

// Runs the work in the mount namespace of the process that listens on the runtime's socket, and
// waits for it. The mount_ functions are for use in there.
Result<> in_runtime_namespace(const std::string& socket, const std::function<Result<>()>& work);

// That namespace, for a program to run in.
Result<Fd> open_runtime_namespace(const std::string& socket);

// Where a pod's mount points are. It holds nothing else, and is never removed recursively, since
// what is mounted there may be somebody's data.
std::string mount_points_of(const std::string& pod_dir);

// Leaves a tmpfs that is already there as it is.
Result<> mount_tmpfs(const std::string& point, Bytes size, std::optional<std::int64_t> group);

// Mounts the very file or directory that is open, in place of whatever was mounted there.
Result<> mount_open_file(const Fd& source, const std::string& point);

// Mounts a read-only copy of it and of the mounts beneath it, at a path that begins with `stem`.
// Gives that path.
Result<std::string> mount_read_only_tree(const Fd& source, const std::string& stem);
Result<> unmount_read_only_tree(const std::string& stem);
bool can_mount_recursively_read_only();

// What is mounted at a path that has no symbolic link. It asks nothing of that file system, which
// may be dead.
Result<std::optional<MountEntry>> find_mount(const std::string& point);

// Lets mounts beneath the directory pass to and from containers, as under systemd they do anyway.
Result<> make_shared_mount(const std::string& directory);

// Unmounts all that is there, and removes the mount point, which must then be empty. Removing it
// also frees the copies of the mount that other namespaces have.
Result<> remove_mount_point(const std::string& point);

// Unmounts what a container has mounted beneath a pod's directory, and leaves the files as they
// are.
Result<> unmount_beneath(const std::string& pod_dir);

// Undoes all of a pod's mounts, at whatever step their maker was killed.
Result<> release_mounts(const std::string& socket, const std::string& pod_dir);

}  // namespace minion::executor
