// Whether the files that a minion reads are sound, and those that it writes have room.
#include "common/base/files.h"

#include <linux/magic.h>
#include <sys/stat.h>
#include <sys/statfs.h>
#include <unistd.h>

#include "common/base/strings.h"
#include "executor/images/provider_config.h"
#include "minion/doctor/checks.h"
#include "static-pods/source.h"

namespace minion::doctor {
namespace {

struct Directory {
  std::string name;  // A flag, or whose directory it is.
  std::string path;
  Bytes wanted;
  bool ours = true;
  bool holds_secrets = false;
};

Finding check_directory(const Directory& directory) {
  const std::string subject = fmt::format("{} {}", directory.name, directory.path);
  // A directory that is missing will be made.
  std::string existing = absolute_path(directory.path);
  while (!path_exists(existing) && existing != "/") existing = parent_path(existing);
  existing += "/";
  struct statfs disk {};
  if (statfs(existing.c_str(), &disk) != 0 ||
      (directory.ours && access(existing.c_str(), W_OK) != 0)) {
    return found(Verdict::kError, "{}; run Minion as root, or choose another directory",
                 fail_errno("{} cannot be written to", subject).value().message);
  }

  const Bytes free(static_cast<std::int64_t>(disk.f_bavail) * disk.f_bsize);
  const std::string room = fmt::format("{} has {}Mi free", subject, free.count >> 20);
  constexpr std::string_view kRemedy = "make room, or choose another directory";
  if (disk.f_files > 0 && disk.f_ffree == 0) {
    return found(Verdict::kError, "{} has no free inodes; {}", subject, kRemedy);
  }
  if (free < mebibytes(1)) return found(Verdict::kError, "{} is full; {}", subject, kRemedy);
  if (free < directory.wanted) {
    return found(Verdict::kWarning, "{}, and may need {}Mi; {}", room,
                 directory.wanted.mebibytes_rounded_up(), kRemedy);
  }
  if (directory.holds_secrets && disk.f_type != TMPFS_MAGIC) {
    return found(Verdict::kWarning,
                 "{} is not a tmpfs, so pods' secrets would reach the disk; choose a directory "
                 "under /run",
                 subject);
  }
  return {Verdict::kOk, room};
}

// The most that the two children's logs can take. If the number of backups is unlimited, it is only
// enough for a start.
Bytes room_for_logs(const logrotate::Policy& logs) {
  Bytes total;
  for (int files = 0; files < 2 * (logs.max_backups + 1); ++files) total += logs.max_size;
  return total;
}

}  // namespace

Findings check_disk(const RunOptions& options, const executor::RuntimeDiagnosis& runtime) {
  Findings findings = {
      check_directory({"--root-dir", options.node().root_dir, room_for_logs(options.logs)}),
      check_directory({.name = "--runtime-dir",
                       .path = options.node().runtime_dir,
                       .wanted = mebibytes(16),
                       .holds_secrets = true}),
      check_directory({"--host-dir", options.executor.host_dir, mebibytes(1024)})};
  if (runtime.storage) {
    findings.push_back(check_directory({.name = runtime.storage->description,
                                        .path = runtime.storage->path,
                                        .wanted = mebibytes(1024),
                                        .ours = false}));
  }
  return findings;
}

Findings check_static_pods(const RunOptions& options) {
  const std::string& path = options.executor.static_pods_config;
  if (path.empty()) return {{Verdict::kSkipped, "there is no --static-pods-config"}};
  const auto reading = static_pods::read_source(path);
  if (!reading) return {{Verdict::kError, reading.error().message}};
  Findings findings;
  for (const auto& problem : reading->problems) {
    findings.push_back({problem.is_error() ? Verdict::kError : Verdict::kWarning, problem.str()});
  }
  if (!reading->has_errors()) {
    const std::size_t count = reading->manifests.size();
    findings.push_back(found(Verdict::kOk, "{} has {} pod{}", path, count, count == 1 ? "" : "s"));
  }
  return findings;
}

Findings check_image_credentials(const RunOptions& options) {
  const auto providers = executor::images::read_provider_config(
      options.executor.credential_provider_config, options.executor.credential_provider_bin_dir);
  if (!providers) return {{Verdict::kError, providers.error().message}};
  if (providers->empty()) {
    return {{Verdict::kSkipped, "there is no --image-credential-provider-config"}};
  }
  Findings findings;
  for (const auto& each : *providers) {
    findings.push_back(found(Verdict::kOk, "{} serves {}, and is cached for {} by default",
                             each.name, join(each.match_images, ", "),
                             format_duration(each.default_cache_duration)));
  }
  return findings;
}

}  // namespace minion::doctor
