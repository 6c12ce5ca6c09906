#include "logrotate/backups.h"

#include <unistd.h>

#include <algorithm>
#include <array>
#include <cerrno>
#include <climits>

#include "common/base/files.h"

namespace minion::logrotate {

std::string follow_log_link(std::string path) {
  std::array<char, PATH_MAX> target{};
  for (int links = 0; links < 16; ++links) {
    const ssize_t length = readlink(path.c_str(), target.data(), target.size());
    if (length <= 0) break;
    path = absolute_path(std::string(target.data(), static_cast<std::size_t>(length)),
                         absolute_path(parent_path(path)));
  }
  return path;
}

Backups::Backups(const std::string& log_path) : directory_(parent_path(log_path)) {
  const std::string log_name = base_name(log_path);
  const std::size_t dot = std::min(log_name.rfind('.'), log_name.size());
  prefix_ = log_name.substr(0, dot) + "-";
  extension_ = log_name.substr(dot);
}

std::string Backups::name(BackupTime stamp) const {
  std::string time = format_time(stamp, 3);
  time.pop_back();
  std::replace(time.begin(), time.end(), ':', '-');
  return prefix_ + time + extension_;
}

std::optional<BackupTime> Backups::time_of(std::string_view file_name) const {
  constexpr std::string_view kShape = "2016-10-15T08:30:00.000";
  if (!file_name.starts_with(prefix_)) return std::nullopt;
  std::string time(file_name.substr(prefix_.size(), kShape.size()));
  if (time.size() != kShape.size()) return std::nullopt;
  time[kShape.find(':')] = time[kShape.rfind(':')] = ':';
  const auto parsed = parse_time(time + "Z");
  if (!parsed) return std::nullopt;
  const BackupTime stamp = std::chrono::floor<BackupTime::duration>(*parsed);
  const std::string plain = name(stamp);
  if (file_name != plain && file_name != plain + ".gz") return std::nullopt;
  return stamp;
}

std::string Backups::plain_path(BackupTime stamp) const {
  return directory_ + "/" + name(stamp);
}

bool Backups::exists(BackupTime stamp) const {
  return path_exists(plain_path(stamp)) || path_exists(compressed_path(stamp));
}

Result<std::vector<BackupTime>> Backups::list() const {
  std::vector<BackupTime> stamps;
  const auto names = list_directory(directory_);
  if (!names && names.error().is_errno(ENOENT)) return stamps;
  if (!names) return fail(names.error());
  for (const auto& file_name : *names) {
    if (const auto stamp = time_of(file_name)) stamps.push_back(*stamp);
  }
  // The names sort in order of time. A backup that is being compressed is listed twice, plain and
  // as .gz.
  stamps.erase(std::unique(stamps.begin(), stamps.end()), stamps.end());
  return stamps;
}

Result<> Backups::prune(const Policy& policy, WallTime now) const {
  const auto stamps = list();
  if (!stamps) return fail(stamps.error());
  Result<> outcome;
  auto left = std::ssize(*stamps);
  for (const BackupTime stamp : *stamps) {
    const bool too_many = policy.max_backups > 0 && left-- > policy.max_backups;
    const bool too_old = policy.max_age_days > 0 && stamp < now - policy.max_age_days * 24h;
    if (!too_many && !too_old) break;
    for (const std::string& path : {plain_path(stamp), compressed_path(stamp)}) {
      if (unlink(path.c_str()) != 0 && errno != ENOENT) {
        outcome = fail_errno("cannot remove the old log {}", path);
      }
    }
  }
  return outcome;
}

}  // namespace minion::logrotate
