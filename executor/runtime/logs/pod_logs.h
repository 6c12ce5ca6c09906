// Where containers' logs are, under the kubelet's names, and their removal. All but the naming
// reads or changes the disk.
//
//   /var/log/pods/NAMESPACE_POD_UID/CONTAINER/ATTEMPT.log
//   /var/log/containers/POD_NAMESPACE_CONTAINER-ID.log        a link to it
//
// A kubelet or another minion may use those directories too. So before a log is made it is recorded
// in its pod's own directory, as POD_DIR/logs/ID.json, and only what is recorded is removed. The
// link NAMESPACE_POD_UID/.minion leads back to those records.
#pragma once

#include <optional>
#include <string>
#include <vector>

#include "executor/instance/instance.h"
#include "executor/runtime/logs/directory.h"
#include "executor/runtime/options.h"
#include "executor/runtime/types.h"

namespace minion::executor {

constexpr std::string_view kLogRecordsName = "logs";

struct ContainerLog {
  std::string pod_dir;  // The pod's own, which has the record.
  ContainerId id;
  std::string pod_logs_dir;  // /var/log/pods/NAMESPACE_POD_UID
  std::string container;
  int attempt = 0;
  std::string link;
  Instance writer;  // Only its id and root directory are recorded.

  std::string file_name() const { return fmt::format("{}.log", attempt); }
  std::string path() const { return fmt::format("{}/{}/{}", pod_logs_dir, container, file_name()); }
  // A file beside the record, in which a runtime may note how much of the log it has written.
  std::string position_path() const;
};

std::string pod_logs_dir_of(const PodLogOptions& options, const ContainerIdentity& identity);
// It fails for a name that is no part of a path.
Result<ContainerLog> name_container_log(const PodLogOptions& options, const Instance& writer,
                                        ContainerId id, const ContainerIdentity& identity);

// A shipper's hostPath may need these before any container has run.
Result<> make_top_log_directories(const PodLogOptions& options);

// It does not make the pod's own directory, which would bring that of a deleted pod back.
Result<> record_container_log(const ContainerLog& log);
std::optional<ContainerLog> find_container_log(const std::string& pod_dir, const ContainerId& id);
// Those of one of the pod's containers, oldest attempt first.
std::vector<ContainerLog> list_container_logs(const std::string& pod_dir,
                                              std::string_view container);

// Each gives the container's directory, and fails if the pod's is another live minion's. That
// can be, since one manifest on nodes of one name gives static pods of one UID.
Result<LogDirectory> open_log_directory(const ContainerLog& log);
Result<LogDirectory> make_log_directory(const ContainerLog& log);
Result<> link_container_log(const ContainerLog& log);

// These log what they cannot remove, since that is no reason to keep a pod from ending.
void remove_container_log(const ContainerLog& log);
void remove_pod_logs(const std::string& pod_dir);
// Removes the logs that a minion made, and whose records are gone. The records of a pod may have
// been moved to `disk_dir`.
void remove_orphaned_logs(const PodLogOptions& options, const std::string& disk_dir);

}  // namespace minion::executor
