#include "executor/instance/lock.h"

#include <fcntl.h>
#include <linux/magic.h>
#include <sys/file.h>
#include <sys/stat.h>
#include <sys/vfs.h>
#include <unistd.h>

#include <algorithm>
#include <cctype>
#include <cerrno>

#include "common/base/encoding.h"
#include "common/base/json.h"
#include "common/base/log.h"
#include "common/base/node_options.h"
#include "common/base/process.h"
#include "common/base/strings.h"

namespace minion::executor {
namespace {

std::string executor_lock_path(const Instance& instance) {
  return instance.root_dir + "/executor.lock";
}

Result<> lock_exclusively(const Fd& file, const Instance& instance) {
  // Another minion that checks whether this instance lives holds the lock for a moment.
  for (int tries = 0; flock(file.get(), LOCK_EX | LOCK_NB) != 0; ++tries) {
    if (errno != EWOULDBLOCK) return fail_errno("cannot lock {}", executor_lock_path(instance));
    if (tries == 50) {
      return fail("another executor runs in {}; stop it, or give this one another --root-dir",
                  instance.root_dir);
    }
    usleep(20'000);
  }
  return {};
}

// Writes the instance's id into the lock file in place, since a new file would be another lock.
Result<> sign(const Fd& file, const Instance& instance) {
  const std::string text = Json::object({{"version", 1}, {"instance", instance.id}}).dump() + "\n";
  // A restarted executor writes nothing, so a full disk does not keep it from its pods.
  if (read_file(executor_lock_path(instance)) == text) return {};
  if (ftruncate(file.get(), 0) != 0) return fail_errno("truncate failed");
  return write_all(file.get(), text);
}

Result<> make_memory_dir(const Instance& instance) {
  const std::string path = instance.memory_dir();
  if (auto made = make_directories(path, 0700); !made) return made;
  if (chmod(path.c_str(), 0700) != 0) return fail_errno("cannot make {} private", path);
  struct statfs system {};
  if (statfs(path.c_str(), &system) == 0 && system.f_type != TMPFS_MAGIC &&
      system.f_type != RAMFS_MAGIC) {
    log::warning(
        "{} is not memory-backed, so the pods' secrets will be written to disk; point "
        "--runtime-dir at a tmpfs",
        instance.runtime_dir);
  }
  return {};
}

bool is_locked(const std::string& path) {
  const auto file = open_file(path, O_RDONLY);
  if (!file) return !file.error().is_errno(ENOENT);
  return flock(file->get(), LOCK_SH | LOCK_NB) != 0;
}

}  // namespace

Result<std::string> find_mesos_container_id() {
  if (!under_mesos()) return "";
  const std::string sandbox = environment_variable("MESOS_DIRECTORY");
  if (is_instance_id(base_name(sandbox))) return base_name(sandbox);
  return fail(
      "MESOS_DIRECTORY is \"{}\", which does not end in a container id; unset "
      "MESOS_AGENT_ENDPOINT to run without Mesos",
      printable(sandbox));
}

Result<Instance> identify_instance(const std::string& root_dir, const std::string& runtime_dir,
                                   std::string mesos_container_id) {
  if (auto made = make_directories(root_dir); !made) return fail(made.error(), "--root-dir");
  const auto real = real_path(root_dir);
  if (!real) return fail(real.error(), "--root-dir");
  std::string id = mesos_container_id;
  if (id.empty()) id = "local-" + sha256_hex(*real).substr(0, 16);
  return Instance{.id = std::move(id),
                  .root_dir = *real,
                  .runtime_dir = absolute_path(runtime_dir),
                  .mesos_container_id = std::move(mesos_container_id)};
}

bool is_instance_id(std::string_view text) {
  return !text.empty() && std::all_of(text.begin(), text.end(), [](unsigned char letter) {
    return std::isalnum(letter) != 0 || letter == '-' || letter == '_';
  });
}

Result<Fd> lock_instance(const Instance& instance) {
  const std::string path = executor_lock_path(instance);
  auto file = open_file(path, O_RDWR | O_CREAT | O_NOFOLLOW, 0600);
  if (!file) return file;
  if (auto locked = lock_exclusively(*file, instance); !locked) return fail(locked.error());
  if (auto wrote = sign(*file, instance); !wrote) return fail(wrote.error(), "writing {}", path);
  if (auto made = make_directories(instance.disk_dir(), 0750); !made) {
    return fail(made.error(), "{}", instance.inherited_dir.empty() ? "--root-dir" : "--host-dir");
  }
  if (auto made = make_memory_dir(instance); !made) return fail(made.error(), "--runtime-dir");
  return file;
}

LockState read_lock_state(const Instance& instance) {
  const std::string path = executor_lock_path(instance);
  const auto signature = read_file(path, kibibytes(4)).and_then(Json::parse);
  if (signature && (*signature)["instance"].text() != instance.id) return LockState::kTakenOver;
  const bool held = is_locked(instance.root_dir + "/minion.lock") || is_locked(path);
  if (held) return LockState::kHeld;
  return signature ? LockState::kAbandoned : LockState::kUnknown;
}

}  // namespace minion::executor
