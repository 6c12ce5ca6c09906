#include "executor/eviction/disk_policy.h"

#include <algorithm>

namespace minion::executor::eviction {
namespace {

constexpr std::int64_t kFewestTellingFiles = 20;
constexpr std::int64_t kUnmeasurable = INT64_MAX / 2;

Bytes storage_limit(const kube::Container& container) {
  return container.limits.ephemeral_storage.value_or(Bytes());
}

// As on a kubelet, it is the sum of the limits that there are, even if some container has none.
Bytes pod_storage_limit(const kube::PodSpec& pod) {
  const auto limit = kube::peak<Bytes>(pod, storage_limit);
  return limit.count > 0 ? limit + pod.overhead.ephemeral_storage.value_or(Bytes()) : limit;
}

Bytes size_limit_on_disk(const kube::Volume& volume) {
  const auto* empty = std::get_if<kube::EmptyDirVolume>(&volume.source);
  return empty != nullptr && !empty->in_memory ? empty->size_limit.value_or(Bytes()) : Bytes();
}

std::int64_t amount_at(const Place& place, Resource resource) {
  return resource == Resource::kInodes ? place.inodes : place.bytes;
}

struct Tally {
  Bytes bytes;
  bool too_deep = false;
};

template <class Counts>
Tally tally(const PodDiskUsage& usage, Counts counts) {
  Tally sum;
  for (const Place& place : usage.places) {
    if (!counts(place)) continue;
    sum.bytes += Bytes(place.bytes);
    sum.too_deep = sum.too_deep || place.extent == Place::Extent::kTooDeep;
  }
  return sum;
}

bool is_of_running_container(const Place& place) {
  return place.running && (place.kind == Place::Kind::kLayer || place.kind == Place::Kind::kLog);
}

std::int64_t in_deleted_files(const PodDiskUsage& usage, Resource resource, dev_t device) {
  std::int64_t sum = 0;
  for (const auto& [inode, file] : usage.open_files) {
    if (file.deleted && file.device == device)
      sum += resource == Resource::kInodes ? 1 : file.bytes;
  }
  return sum;
}

struct Growth {
  std::int64_t seen = 0;
  std::int64_t to_any_disk = 0;  // The bytes that its processes wrote.
  bool is_known = true;          // All its places on this disk were measured in time.
};

// Logs are left out, since they are rotated.
Growth growth_of(const PodDiskUsage& before, const PodDiskUsage& after, dev_t device) {
  const std::int64_t to_disk = after.written_to_disk - before.written_to_disk;
  Growth growth{in_deleted_files(after, Resource::kStorage, device) -
                    in_deleted_files(before, Resource::kStorage, device),
                to_disk};
  for (const Place& place : after.places) {
    if (place.device != device || place.kind == Place::Kind::kLog) continue;
    const auto was = std::ranges::find(before.places, place.path, &Place::path);
    const bool is_new = was == before.places.end();
    const bool is_hosts = place.kind == Place::Kind::kHostPath;
    const bool known_before = is_new ? !is_hosts : was->extent == Place::Extent::kWhole;
    if (!known_before || place.extent != Place::Extent::kWhole) growth.is_known = false;
    if (!known_before) continue;
    const std::int64_t more = place.bytes - (is_new ? 0 : was->bytes);
    // Somebody else may be writing to a path of the host's. The count of all that a pod writes
    // includes its sockets and pipes, so it serves only where there is no better one.
    const std::int64_t written = place.counts_writes ? to_disk : after.written - before.written;
    growth.seen += is_hosts ? std::min(more, written) : more;
  }
  std::int64_t in_open_files = 0;
  for (const auto& [inode, file] : after.open_files) {
    const auto was = before.open_files.find(inode);
    if (file.device == device && was != before.open_files.end()) {
      in_open_files += file.bytes - was->second.bytes;
    }
  }
  growth.seen = std::max(growth.seen, in_open_files);
  return growth;
}

// The largest growers, if pods account for at least a quarter of the fall.
std::set<kube::Uid> largest_growers(const std::map<kube::Uid, std::int64_t>& growth,
                                    std::int64_t fall) {
  std::int64_t total = 0;
  std::int64_t most = 0;
  for (const auto& [pod, amount] : growth) {
    total += std::max<std::int64_t>(amount, 0);
    most = std::max(most, amount);
  }
  std::set<kube::Uid> pods;
  for (const auto& [pod, amount] : growth) {
    if (total * 4 >= fall && amount > 0 && amount * 2 >= most) pods.insert(pod);
  }
  return pods;
}

}  // namespace

bool has_storage_limits(const kube::PodSpec& pod) {
  return pod_storage_limit(pod).count > 0 ||
         std::any_of(pod.volumes.begin(), pod.volumes.end(),
                     [](const kube::Volume& each) { return size_limit_on_disk(each).count > 0; });
}

// The layer of an attempt that has ended is kept only for the sake of its log.
bool is_ephemeral_storage(const Place& place) {
  return place.kind == Place::Kind::kLayer ? place.running : place.kind != Place::Kind::kHostPath;
}

LimitVerdict check_storage_limits(const kube::PodSpec& pod, const PodDiskUsage& usage) {
  LimitVerdict verdict;
  const auto check = [&](Tally used, Bytes limit, std::string_view subject, std::string breach) {
    if (limit.count <= 0 || verdict.breach) return;
    verdict.headroom = std::min(verdict.headroom, limit - used.bytes);
    if (used.bytes > limit) {
      verdict.breach = std::move(breach);
    } else if (used.too_deep) {
      verdict.breach = fmt::format("{} cannot be measured: its directories nest more than {} deep",
                                   subject, kMostLevelsMeasured);
    }
  };
  for (const kube::Volume& volume : pod.volumes) {
    const Bytes limit = size_limit_on_disk(volume);
    const Tally used = tally(usage, [&](const Place& place) {
      return place.kind == Place::Kind::kEmptyDir && place.name == volume.name;
    });
    const std::string subject = fmt::format("Usage of EmptyDir volume \"{}\"", volume.name);
    check(used, limit, subject, fmt::format("{} exceeds the limit \"{}\". ", subject, limit));
  }

  const Tally all = tally(usage, is_ephemeral_storage);
  verdict.total = all.bytes;
  constexpr std::string_view kOfPod = "Pod ephemeral local storage usage";
  check(
      all, pod_storage_limit(pod), kOfPod,
      fmt::format("{} exceeds the total limit of containers {}. ", kOfPod, pod_storage_limit(pod)));

  for (const kube::Container& container : pod.containers) {
    const Tally used = tally(usage, [&](const Place& place) {
      return is_of_running_container(place) && place.name == container.name;
    });
    check(used, storage_limit(container), kOfPod,
          fmt::format("Container {} exceeded its local ephemeral storage limit \"{}\". ",
                      container.name, storage_limit(container)));
  }
  return verdict;
}

std::int64_t freed_by_eviction(const PodDiskUsage& usage, Resource resource, dev_t device) {
  std::int64_t sum = in_deleted_files(usage, resource, device);
  for (const Place& place : usage.places) {
    if (place.device != device || place.kind == Place::Kind::kHostPath) continue;
    if (place.extent == Place::Extent::kTooDeep) return kUnmeasurable;
    sum += amount_at(place, resource);
  }
  return sum;
}

std::map<std::string, std::int64_t> usage_by_container(const PodDiskUsage& usage) {
  std::map<std::string, std::int64_t> bytes;
  for (const Place& place : usage.places) {
    if (is_of_running_container(place)) bytes[place.name] += place.bytes;
  }
  return bytes;
}

std::int64_t telling_fall(const Observation& seen) {
  return std::max<std::int64_t>(seen.threshold / 20, 1);
}

std::set<kube::Uid> find_writers(const DiskSample& before, const DiskSample& after, dev_t device) {
  const std::int64_t fall = before.available - after.available;
  std::map<kube::Uid, std::int64_t> measured;
  std::map<kube::Uid, std::int64_t> suspected;
  for (const auto& [pod, usage] : after.pods) {
    // A pod that is new to this executor may have had its files for long.
    const auto was = before.pods.find(pod);
    if (was == before.pods.end()) continue;
    const Growth growth = growth_of(was->second, usage, device);
    measured[pod] = growth.seen;
    // A pod that writes much more than the file system loses is overwriting, or writing elsewhere.
    if (!growth.is_known && growth.to_any_disk >= fall / 2 && growth.to_any_disk <= fall * 2) {
      suspected[pod] = growth.to_any_disk;
    }
  }
  const std::set<kube::Uid> writers = largest_growers(measured, fall);
  return writers.empty() ? largest_growers(suspected, fall) : writers;
}

std::set<kube::Uid> find_makers_of_files(std::map<kube::Uid, std::int64_t> new_files) {
  std::int64_t total = 0;
  for (const auto& [pod, count] : new_files) total += std::max<std::int64_t>(count, 0);
  new_files.erase(kube::Uid());
  return total < kFewestTellingFiles ? std::set<kube::Uid>() : largest_growers(new_files, total);
}

}  // namespace minion::executor::eviction
