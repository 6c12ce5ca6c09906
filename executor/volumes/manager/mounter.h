// The steps that put one volume on a node and take it off again. CSI and NFS each have theirs.
//
// A mounter is asked for one step at a time. Any step may be repeated, by this executor or by the
// next, whatever became of the last try.
#pragma once

#include "common/base/background.h"
#include "executor/instance/host_mounts.h"
#include "executor/node/api_connection.h"
#include "executor/volumes/csi/protocol.h"
#include "executor/volumes/manager/mount_record.h"

namespace minion::executor {

// What all of a node's mounts share.
struct MountContext {
  Loop& loop;
  const Instance& instance;
  std::string runtime_socket;
  ApiConnection* api;  // Null on a node that has no API server.

  // Runs the work in the background, in the mount namespace that containers get their mounts from.
  Task<Result<>> on_host(std::function<Result<>()> work) const;
  template <class T>
  Task<Result<T>> on_host(std::function<Result<T>()> work) const {
    return compute_in_background<T>(loop, [socket = runtime_socket, work = std::move(work)] {
      std::optional<T> value;
      const auto keep = [&](T made) { value = std::move(made); };
      return in_runtime_namespace(socket, [&] { return work().map(keep); }).map([&] {
        return std::move(*value);
      });
    });
  }
};

// A volume as one pod wants it.
struct MountRequest {
  PodPointer pod;
  kube::PersistentVolume volume;  // An inline volume has only its name and its source.
  std::string claim;              // Empty for an inline volume.
  bool read_only = false;
};
using MountRequestPointer = std::shared_ptr<const MountRequest>;

// The code of an error that is no fault, such as that of a volume that is still being attached. Its
// message completes "waiting for ...".
enum class MountError { kWaiting };
Failure waiting_for(std::string what);

class Mounter {
 public:
  virtual ~Mounter() = default;

  // Where the host has the mount.
  virtual std::string path_of(const MountRecord& record) const = 0;

  // Adds to a record that is not stored yet what the mount will involve. It changes nothing.
  // `is_first` says that no other pod has the volume.
  virtual Task<Result<>> plan(MountRecord& /*record*/, bool /*is_first*/) { co_return Result<>(); }
  // Fails, as a rule with kWaiting, until the mount can begin. It changes nothing.
  virtual Task<Result<>> check_ready(MountRecord /*record*/) { co_return Result<>(); }
  virtual Task<Result<MountState>> mount(MountRecord record, MountRequestPointer request) = 0;
  // Does what a mounted volume needs now and then. Gives whether it will need that again.
  virtual Task<Result<bool>> maintain(MountRecord /*record*/, MountRequestPointer /*request*/,
                                      MountState /*state*/) {
    co_return false;
  }
  // `is_last` says that no other pod has the volume.
  virtual Task<Result<>> unmount(MountRecord record, bool is_last) = 0;

  // While this is set the step under way is no longer wanted, and waits for the API server no more.
  virtual void set_abandoned(bool /*abandoned*/) {}

  // Says that a mount has vanished, so that no earlier step may be trusted.
  virtual void doubt() {}

  // What the step that is under way waits for, to complete "waiting for ...".
  virtual std::string activity() const = 0;

  // It may run beside the steps, and outlive the mounter. It gives nothing if there are no figures.
  using Usage = std::optional<csi::VolumeUsage>;
  virtual Task<Result<Usage>> usage(const MountRecord& record) const = 0;
};

}  // namespace minion::executor
