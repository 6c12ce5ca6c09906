#include "executor/runtime/logs/pod_logs.h"

#include <sys/stat.h>
#include <unistd.h>

#include <algorithm>
#include <cerrno>
#include <climits>

#include "common/base/json.h"
#include "common/base/log.h"
#include "common/base/strings.h"
#include "executor/instance/lock.h"

namespace minion::executor {
namespace {

constexpr int kLogRecordVersion = 1;
constexpr const char* kOwnerLink = ".minion";
constexpr mode_t kTopLogsMode = 0750;
constexpr mode_t kInnerLogsMode = 0755;

std::string records_of(const std::string& pod_dir) {
  return fmt::format("{}/{}", pod_dir, kLogRecordsName);
}

std::string record_path(const std::string& pod_dir, const ContainerId& id) {
  return fmt::format("{}/{}.json", records_of(pod_dir), id);
}

// As on a kubelet, the end of the name is cut off if it is too long.
std::string link_name(const ContainerId& id, const ContainerIdentity& identity) {
  constexpr std::string_view kSuffix = ".log";
  const std::string name =
      fmt::format("{}_{}_{}-{}", identity.pod_name, identity.pod_namespace, identity.name, id);
  return name.substr(0, NAME_MAX - kSuffix.size()).append(kSuffix);
}

std::vector<ContainerLog> list_recorded_logs(const std::string& pod_dir) {
  std::vector<ContainerLog> logs;
  for (const auto& name :
       list_directory(records_of(pod_dir)).value_or(std::vector<std::string>())) {
    if (!name.ends_with(".json")) continue;
    auto log = find_container_log(pod_dir, ContainerId(name.substr(0, name.rfind('.'))));
    if (log) logs.push_back(std::move(*log));
  }
  return logs;
}

bool is_missing(const std::string& path) {
  return ::access(path.c_str(), F_OK) != 0 && errno == ENOENT;
}

enum class LogOwner { kUs, kNobody, kAnother };

LogOwner owner_of(const LogDirectory& pod_logs, const ContainerLog& log) {
  const std::string records = pod_logs.read_link(kOwnerLink);
  if (records == records_of(log.pod_dir)) return LogOwner::kUs;
  const auto is_of_live_minion = [&](const ContainerLog& other) {
    return other.pod_logs_dir == log.pod_logs_dir &&
           read_lock_state(other.writer) == LockState::kHeld;
  };
  const bool is_taken =
      !records.empty() &&
      std::ranges::any_of(list_recorded_logs(parent_path(records)), is_of_live_minion);
  return is_taken ? LogOwner::kAnother : LogOwner::kNobody;
}

Result<LogDirectory> open_pod_logs(const ContainerLog& log, bool make) {
  const auto mode = [&](mode_t bits) { return make ? std::optional(bits) : std::nullopt; };
  const auto top = LogDirectory::open(parent_path(log.pod_logs_dir), mode(kTopLogsMode));
  if (!top) return fail(top.error());
  auto pod_logs = top->child(base_name(log.pod_logs_dir), mode(kInnerLogsMode));
  if (!pod_logs) return pod_logs;
  const LogOwner owner = owner_of(*pod_logs, log);
  if (owner == LogOwner::kAnother) {
    return fail(Error{fmt::format("{} belongs to another minion", log.pod_logs_dir),
                      code_of(LogOwner::kAnother)});
  }
  if (owner == LogOwner::kUs || !make) return pod_logs;
  const Result<> claimed = pod_logs->remove(kOwnerLink).and_then([&] {
    return pod_logs->make_link(kOwnerLink, records_of(log.pod_dir));
  });
  if (!claimed) return fail(claimed.error());
  return pod_logs;
}

void warn_unless_gone(const Result<>& removed) {
  if (removed || removed.error().is_errno(ENOENT) || removed.error().is(LogOwner::kAnother)) return;
  log::warning("removing a pod's logs: {}", removed.error().message);
}

Result<> remove_link(const ContainerLog& log) {
  const auto links = LogDirectory::open(parent_path(log.link));
  if (!links) return fail(links.error());
  const std::string name = base_name(log.link);
  return links->read_link(name) == log.path() ? links->remove(name) : Result<>();
}

Result<> remove_log_files(const ContainerLog& log) {
  const auto directory = open_log_directory(log);
  if (!directory) return fail(directory.error());
  const auto names = directory->list();
  if (!names) return fail(names.error());
  for (const std::string& name : *names) {
    if (!name.starts_with(log.file_name())) continue;
    if (auto removed = directory->remove(name); !removed) return removed;
  }
  return {};
}

Result<> remove_pod_logs_dir(const ContainerLog& log) {
  if (const auto ours = open_pod_logs(log, false); !ours) return fail(ours.error());
  return LogDirectory::open(parent_path(log.pod_logs_dir)).and_then([&](const LogDirectory& top) {
    return top.remove(base_name(log.pod_logs_dir));
  });
}

Result<> remove_links_into(const std::string& links_dir, const std::string& pod_logs_dir) {
  const auto links = LogDirectory::open(links_dir);
  if (!links) return fail(links.error());
  for (const std::string& name : links->list().value_or(std::vector<std::string>())) {
    if (!links->read_link(name).starts_with(pod_logs_dir + "/")) continue;
    if (auto removed = links->remove(name); !removed) return removed;
  }
  return {};
}

}  // namespace

std::string ContainerLog::position_path() const {
  return fmt::format("{}/{}.position", records_of(pod_dir), id);
}

// A kubelet cannot run a pod for which the name is too long. Shippers look for the UID at the end,
// so the pod's name gives way.
std::string pod_logs_dir_of(const PodLogOptions& options, const ContainerIdentity& identity) {
  const std::string end = "_" + identity.pod_uid.str();
  const std::string name = fmt::format("{}_{}", identity.pod_namespace, identity.pod_name);
  return fmt::format("{}/{}{}", options.dir, name.substr(0, NAME_MAX - end.size()), end);
}

Result<ContainerLog> name_container_log(const PodLogOptions& options, const Instance& writer,
                                        ContainerId id, const ContainerIdentity& identity) {
  for (const std::string& name : {identity.pod_namespace, identity.pod_name, identity.pod_uid.str(),
                                  identity.name, id.str()}) {
    if (!is_file_name(name)) return fail("\"{}\" cannot be part of a path", printable(name));
  }
  return ContainerLog{.pod_dir = fmt::format("{}/{}", writer.disk_dir(), identity.pod_uid),
                      .id = id,
                      .pod_logs_dir = pod_logs_dir_of(options, identity),
                      .container = identity.name,
                      .attempt = identity.attempt,
                      .link = fmt::format("{}/{}", options.links_dir, link_name(id, identity)),
                      .writer = writer};
}

Result<> make_top_log_directories(const PodLogOptions& options) {
  const auto pods = LogDirectory::open(options.dir, kTopLogsMode);
  if (!pods) return fail(pods.error());
  const auto links = LogDirectory::open(options.links_dir, kInnerLogsMode);
  return links ? Result<>() : fail(links.error());
}

Result<> record_container_log(const ContainerLog& log) {
  const std::string records = records_of(log.pod_dir);
  if (::mkdir(records.c_str(), 0700) != 0 && errno != EEXIST) {
    return fail_errno("cannot make the directory {}", records);
  }
  const Json record = Json::object({{"version", kLogRecordVersion},
                                    {"directory", log.pod_logs_dir},
                                    {"container", log.container},
                                    {"attempt", log.attempt},
                                    {"link", log.link},
                                    {"instance", log.writer.id},
                                    {"root_dir", log.writer.root_dir}});
  return replace_file(record_path(log.pod_dir, log.id), record.dump());
}

std::optional<ContainerLog> find_container_log(const std::string& pod_dir, const ContainerId& id) {
  if (!is_file_name(id.str())) return std::nullopt;
  const auto record = read_file(record_path(pod_dir, id), kibibytes(64)).and_then(Json::parse);
  if (!record || (*record)["version"].integer() != kLogRecordVersion) return std::nullopt;
  return ContainerLog{
      .pod_dir = pod_dir,
      .id = id,
      .pod_logs_dir = (*record)["directory"].string(),
      .container = (*record)["container"].string(),
      .attempt = static_cast<int>((*record)["attempt"].integer()),
      .link = (*record)["link"].string(),
      .writer = {.id = (*record)["instance"].string(), .root_dir = (*record)["root_dir"].string()}};
}

std::vector<ContainerLog> list_container_logs(const std::string& pod_dir,
                                              std::string_view container) {
  std::vector<ContainerLog> logs = list_recorded_logs(pod_dir);
  std::erase_if(logs, [&](const ContainerLog& log) { return log.container != container; });
  std::ranges::sort(logs, {}, &ContainerLog::attempt);
  return logs;
}

Result<LogDirectory> open_log_directory(const ContainerLog& log) {
  return open_pod_logs(log, false).and_then([&](const LogDirectory& pod_logs) {
    return pod_logs.child(log.container);
  });
}

Result<LogDirectory> make_log_directory(const ContainerLog& log) {
  return open_pod_logs(log, true).and_then(
      [&](const LogDirectory& pod_logs) { return pod_logs.child(log.container, kInnerLogsMode); });
}

// A name that was cut may be an earlier attempt's, which gives way, or another pod's, which stays.
Result<> link_container_log(const ContainerLog& log) {
  const auto links = LogDirectory::open(parent_path(log.link), kInnerLogsMode);
  if (!links) return fail(links.error());
  const std::string name = base_name(log.link);
  if (const std::string target = links->read_link(name); !target.empty()) {
    if (target == log.path() || parent_path(target) != parent_path(log.path())) return {};
    if (auto removed = links->remove(name); !removed) return removed;
  }
  return links->make_link(name, log.path());
}

void remove_container_log(const ContainerLog& log) {
  warn_unless_gone(remove_link(log));
  warn_unless_gone(remove_log_files(log));
  ::unlink(log.position_path().c_str());
  ::unlink(record_path(log.pod_dir, log.id).c_str());
  // The directory is found through the records, so it goes with the last.
  const std::vector<ContainerLog> others = list_recorded_logs(log.pod_dir);
  if (std::ranges::count(others, log.pod_logs_dir, &ContainerLog::pod_logs_dir) == 0) {
    warn_unless_gone(remove_pod_logs_dir(log));
  }
}

void remove_pod_logs(const std::string& pod_dir) {
  for (const ContainerLog& log : list_recorded_logs(pod_dir)) {
    warn_unless_gone(remove_link(log));
    warn_unless_gone(remove_pod_logs_dir(log));
  }
}

void remove_orphaned_logs(const PodLogOptions& options, const std::string& disk_dir) {
  if (options.dir.empty()) return;
  const auto top = LogDirectory::open(options.dir);
  if (!top) return;
  for (const std::string& name : top->list().value_or(std::vector<std::string>())) {
    const auto pod_logs = top->child(name);
    const std::string records = pod_logs ? pod_logs->read_link(kOwnerLink) : "";
    if (records.empty() || !is_missing(records)) continue;
    if (!is_missing(records_of(disk_dir + "/" + base_name(parent_path(records))))) continue;
    warn_unless_gone(remove_links_into(options.links_dir, pod_logs->path()));
    warn_unless_gone(top->remove(name));
  }
}

}  // namespace minion::executor
