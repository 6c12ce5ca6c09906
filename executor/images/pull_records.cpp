#include "executor/images/pull_records.h"

#include <algorithm>

#include "common/base/background.h"

namespace minion::executor::images {
namespace {

// A runtime stops a pull soon after its client has gone. An intent that is held is seen to be so
// only at each tidy(), so this must be well above the time between those.
constexpr Duration kTimeToAbandonAPull = 15min;

}  // namespace

Task<Result<std::optional<ImageAccess>>> PullRecords::access_to(std::string image_id) {
  // An intent is removed only after the record is written, so the intents are looked at first.
  const bool unsettled = files_.may_have_intents();
  auto record = files_.read_record(image_id);
  if (!record || *record || !unsettled) co_return record;

  auto reading = compute_in_background<std::vector<PullIntent>>(
      loop_, [files = files_] { return files.read_intents(); });
  const auto intents = co_await reading;
  if (!intents) co_return fail(intents.error());
  StoredImage image{image_id};
  const auto brought_it = [&](const PullIntent& each) { return each.may_have_brought(image); };
  // Its names can only clear it, so the runtime is asked for them only if they matter.
  if (std::ranges::any_of(*intents, brought_it)) {
    const auto stored = co_await images_.list();
    if (!stored) co_return fail(stored.error());
    const auto listed = std::ranges::find(*stored, image_id, &StoredImage::id);
    if (listed != stored->end()) image = *listed;
  }
  record = files_.read_record(image_id);
  if (record && !*record && std::ranges::any_of(*intents, brought_it))
    record = ImageAccess(image_id);
  co_return record;
}

Task<Result<PullRecords::Intent>> PullRecords::begin_pull(std::string repository,
                                                          const std::vector<StoredImage>& before) {
  PullIntent intent{std::move(repository)};
  for (const StoredImage& image : before) intent.ids_before.push_back(image.id);
  return compute_in_background<Intent>(loop_, [files = files_, intent, now = loop_.wall_time()] {
    return files.write_intent(intent, now).map([](HeldIntent held) {
      return std::make_shared<const HeldIntent>(std::move(held));
    });
  });
}

Task<Result<>> PullRecords::note_pull(std::string image_id, std::string repository, Proofs proofs,
                                      const std::vector<StoredImage>& before) {
  // A pod that pulls a preloaded image with a login must not take it away from the others.
  ImageAccess fresh(image_id);
  if (const auto old = std::ranges::find(before, image_id, &StoredImage::id); old != before.end()) {
    const auto access = co_await access_to(image_id);
    if (!access) co_return fail(access.error());
    fresh = access->value_or(ImageAccess::of_preloaded(*old));
  }
  auto writing =
      in_background(loop_, [files = files_, fresh, repository, proofs, now = loop_.wall_time()] {
        return files.update_record(
            fresh, [&](ImageAccess& access) { access.grant(repository, proofs); }, now);
      });
  co_return co_await writing;
}

Task<Result<>> PullRecords::end_pull(Intent intent) {
  auto stored = co_await images_.list();
  if (!stored) co_return fail(stored.error());
  auto settling = in_background(
      loop_, [files = files_, intent, images = std::move(*stored), now = loop_.wall_time()] {
        return files.settle(*intent, images, now);
      });
  co_return co_await settling;
}

Task<Result<>> PullRecords::tidy() {
  if (files_.is_empty()) co_return Result<>();
  const WallTime now = loop_.wall_time();
  auto finding = compute_in_background<std::vector<HeldIntent>>(loop_, [files = files_, now] {
    return files.find_abandoned_intents(now - kTimeToAbandonAPull, now);
  });
  auto found = co_await finding;
  if (!found) co_return fail(found.error());
  auto stored = co_await images_.list();
  if (!stored) co_return fail(stored.error());
  const auto abandoned = std::make_shared<std::vector<HeldIntent>>(std::move(*found));
  auto tidying =
      in_background(loop_, [files = files_, abandoned, images = std::move(*stored), now] {
        for (const HeldIntent& intent : *abandoned) {
          if (auto settled = files.settle(intent, images, now); !settled) return settled;
        }
        return files.keep_records_of(images, now);
      });
  co_return co_await tidying;
}

}  // namespace minion::executor::images
