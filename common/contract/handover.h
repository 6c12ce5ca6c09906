// What a supervisor under Mesos knows about its minion's revision, and hands to each process that
// it starts or becomes: its executor, a supervisor on trial, and the supervisor that replaces it.
//
// It travels in a file in memory. A minion ends with its supervisor, so nothing needs it on disk,
// and neither a full disk nor a damaged file can confuse a minion about what it runs. The reader
// may be of an earlier or a later release, so a field may be added but never changed.
#pragma once

#include "common/base/files.h"
#include "common/contract/upgrade.h"

namespace minion::contract {

struct Handover {
  // Its `upgrade` is the last attempt, if that failed.
  RevisionReport running;
  // The order that brought the running revision. Without one, the ExecutorInfo brought it.
  std::optional<UpgradeOrder> accepted;
  // Set for a minion on trial. The running revision must still be able to take its place, so it
  // must store nothing in a form that the running revision cannot read.
  std::optional<UpgradeOrder> on_trial;
  std::string api_server;  // For a minion on trial: the URL that the running revision uses.
  // The descriptor that holds ROOT/minion.lock, for a supervisor that replaces another.
  int root_lock = -1;

  bool operator==(const Handover&) const = default;
};

Json encode_handover(const Handover& handover);
Result<Handover> decode_handover(JsonView json);

// The variable that has the number of the file's descriptor.
constexpr const char* kHandoverVariable = "MINION_HANDOVER";

Result<Fd> write_handover(const Handover& handover);
// Gives nothing if this process was handed none. It closes the file, and unsets the variable.
Result<std::optional<Handover>> take_handover();

// Where, in the Mesos sandbox, an executor leaves the program that it has checked and the order
// that came with it. It then exits with kExitStaged.
struct StagingArea {
  explicit StagingArea(const std::string& sandbox) : directory(sandbox + "/upgrade") {}

  std::string directory;
  std::string program = directory + "/minion";
  std::string order = directory + "/order.json";
};

constexpr int kExitStaged = 76;

}  // namespace minion::contract
