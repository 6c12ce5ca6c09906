#include "executor/pods/status/pending_writes.h"

#include <gtest/gtest.h>

#include "samples.h"

namespace minion::executor {
namespace {

PendingWrites::Wanted wanted_over(const std::string& version, kube::Phase stored,
                                  kube::Phase phase) {
  kube::Pod pod = sample::pod();
  pod.meta.resource_version = version;
  pod.status.phase = stored;
  return {.object = std::make_shared<const kube::Pod>(pod), .status = {.phase = phase}};
}

TEST(PendingWrites, EachStatusIsWrittenOverTheLatestVersionHoweverFarTheWatchLags) {
  using enum kube::Phase;
  using Write = PendingWrites::Write;
  PendingWrites writes;
  const auto first = wanted_over("1", kPending, kRunning);
  EXPECT_EQ(writes.version(first.object->meta), "1");
  writes.note_done(Write::kStatus, first, "2");
  EXPECT_EQ(writes.next(first), Write::kNone);

  const auto second = wanted_over("1", kPending, kSucceeded);
  EXPECT_EQ(writes.version(second.object->meta), "2");
  writes.note_done(Write::kStatus, second, "3");
  EXPECT_EQ(writes.next(wanted_over("2", kRunning, kSucceeded)), Write::kNone);

  const auto changed_by_another = wanted_over("4", kRunning, kSucceeded);
  EXPECT_EQ(writes.next(changed_by_another), Write::kStatus);
  EXPECT_EQ(writes.version(changed_by_another.object->meta), "4");
}

}  // namespace
}  // namespace minion::executor
