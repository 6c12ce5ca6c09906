// Finds a node's drivers as a kubelet does: each has a registrar, which serves on a socket in the
// folder plugins_registry for as long as the driver is there.
#pragma once

#include <map>

#include "common/base/task.h"
#include "executor/volumes/csi/driver.h"
#include "executor/volumes/csi/kubelet_dir.h"

namespace minion::executor::csi {

class Registry {
 public:
  using Drivers = std::map<std::string, DriverPointer, std::less<>>;

  // The directory must be open, and outlive this.
  Registry(Loop& loop, const KubeletDir& directory, Callback on_change);

  // By name. Of several registrars with one name, the last to register counts.
  const Drivers& drivers() const { return drivers_; }
  // Until every socket has been tried once, a driver's absence proves nothing.
  bool synced() const;

 private:
  struct Registrar {
    std::pair<ino_t, std::int64_t> file;  // A new socket may have the name and number of the last.
    bool tried = false;
    DriverPointer driver;
    TimePoint registered_at;
    Job registering;
  };

  void scan();
  void index_drivers();
  Task<> keep_trying(std::string socket, Registrar& registrar);
  Task<Result<DriverPointer>> shake_hands(std::string socket);
  Task<Result<DriverPointer>> examine(PluginInfo plugin, std::string socket);

  Loop& loop_;
  const KubeletDir& directory_;
  Callback on_change_;
  Fd inotify_;
  std::optional<FdWatch> watch_;
  Timer next_scan_;
  Drivers drivers_;
  std::map<std::string, Registrar> registrars_;  // By their sockets' paths.
};

}  // namespace minion::executor::csi
