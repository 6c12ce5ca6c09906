#include "executor/eviction/image_collector.h"

#include "common/base/background.h"
#include "executor/images/pull_records.h"

namespace minion::executor::eviction {
namespace {

constexpr Duration kBetweenImageDiskChecks = 5s;
// A kubelet's period.
constexpr Duration kBetweenCollections = 5min;

// How much more must be free for no more than `percent` to be in use.
std::int64_t excess_over(const Supply& disk, int percent) {
  return disk.capacity / 100 * (100 - percent) - disk.available;
}

}  // namespace

ImageCollector::ImageCollector(Evictor& evictor)
    : evictor_(evictor),
      node_(evictor.node()),
      pulled_(node_.instance.host_dir),
      collecting_(node_.loop, keep_within_thresholds()),
      noting_(node_.loop, keep_noting_use()) {}

std::optional<Supply> ImageCollector::disk() const {
  const std::vector<std::string> directories = node_.runtime.storage().directories();
  if (directories.empty()) return std::nullopt;
  const auto supply = evictor_.gauges().file_system(directories.back());
  return supply ? std::optional(supply->bytes) : std::nullopt;
}

Task<> ImageCollector::keep_within_thresholds() {
  const Options& options = node_.options.eviction;
  const int high = options.image_gc_high_percent;
  const int low = std::min(options.image_gc_low_percent, high);
  const std::function<bool()> enough = [this, low] {
    return excess_over(disk().value_or(Supply()), low) <= 0;
  };
  while (high < 100) {
    co_await sleep(node_.loop, kBetweenImageDiskChecks);
    const std::optional<Supply> before = disk();
    if (!before || excess_over(*before, high) < 0) continue;
    co_await collect(enough);
    if (enough()) continue;
    const std::int64_t freed = disk().value_or(*before).available - before->available;
    evictor_.record_node_warning(
        "FreeDiskSpaceFailed",
        fmt::format("Failed to garbage collect required amount of images. Attempted to free {} "
                    "bytes, but only found {} bytes eligible to free.",
                    excess_over(*before, low), std::max<std::int64_t>(freed, 0)));
    // An image that was too young may go by then.
    co_await sleep(node_.loop,
                   std::clamp<Duration>(options.minimum_image_age, 10s, kBetweenCollections));
  }
}

// A container's start counts as a use, and so must the days for which it then runs.
Task<> ImageCollector::keep_noting_use() {
  images::PullRecords records(node_.loop, node_.runtime.images(), node_.instance.host_dir);
  for (;;) {
    co_await sleep(node_.loop, kBetweenCollections);
    std::ignore = co_await find_removable();
    const auto tidied = co_await records.tidy();
    if (!tidied) log::warning("cannot tidy the records of pulls: {}", tidied.error().message);
  }
}

Task<Result<std::vector<StoredImage>>> ImageCollector::find_removable() {
  auto reading = compute_in_background<std::vector<PulledImage>>(
      node_.loop, [pulled = pulled_] { return pulled.read_all(); });
  const auto pulled = co_await reading;
  if (!pulled) co_return fail(pulled.error());
  if (pulled->empty()) co_return std::vector<StoredImage>();
  Images& images = node_.runtime.images();
  const auto stored = co_await images.list();
  if (!stored) co_return fail(stored.error());
  const auto in_use = co_await images.ids_in_use();
  if (!in_use) co_return fail(in_use.error());

  const WallTime now = node_.loop.wall_time();
  for (const PulledImage& record : *pulled) {
    if (in_use->contains(record.id)) pulled_.note_use(record.id, now);
    // If it comes back, somebody else may have brought it.
    const auto is_it = [&](const StoredImage& image) { return image.id == record.id; };
    if (std::none_of(stored->begin(), stored->end(), is_it)) pulled_.forget(record.id);
  }
  std::set<std::string> wanted;
  for (const auto& [uid, worker] : evictor_.pods().workers()) {
    if (kube::is_terminal(worker.status().phase)) continue;
    for (const kube::Container& container : worker.desired().pod->spec.containers) {
      wanted.insert(container.image);
    }
  }
  co_return removable_images(*stored, *pulled, *in_use, wanted,
                             now - node_.options.eviction.minimum_image_age);
}

Task<> ImageCollector::collect(std::function<bool()> enough) {
  if (node_.runtime.state() != Runtime::State::kReady) co_return;
  const auto removable = co_await find_removable();
  if (!removable) co_return warning_.report("cannot list images: " + removable.error().message);
  for (const StoredImage& image : *removable) {
    // Images share layers, so their sizes do not say what a removal frees.
    if (enough()) break;
    const std::string name = image.names.empty() ? image.id : image.names.front();
    const auto removed = co_await node_.runtime.images().remove(image);
    if (!removed) {
      warning_.report(fmt::format("cannot remove the image {}: {}", name, removed.error().message));
      continue;
    }
    warning_.clear();
    log::info("removed the unused image {}", name);
    pulled_.forget(image.id);
  }
}

}  // namespace minion::executor::eviction
