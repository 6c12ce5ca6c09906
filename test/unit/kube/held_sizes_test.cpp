#include "common/kube/held_sizes.h"

#include <gmock/gmock.h>

namespace minion::kube {
namespace {

TEST(HeldSizes, TheNamespaceThatHoldsMostLosesItsLargestWhicheverCameFirst) {
  std::vector<std::pair<std::string, int>> objects = {
      {"a/1", 30}, {"a/2", 25}, {"a/3", 20}, {"a/tiny", 1}, {"b/1", 40}};
  do {
    HeldSizes sizes(kibibytes(100));
    std::vector<std::string> cut;
    for (const auto& [key, size] : objects) {
      sizes.set(key, kibibytes(size));
      while (const auto excess = sizes.take_excess()) cut.push_back(*excess);
    }
    ASSERT_THAT(cut, testing::ElementsAre("a/1"));
  } while (std::ranges::next_permutation(objects).found);
}

TEST(HeldSizes, SmallObjectsAreNeverCutDown) {
  HeldSizes sizes(kibibytes(1));
  for (const char* key : {"a/1", "a/2", "a/3"}) sizes.set(key, HeldSizes::kSmall);
  EXPECT_EQ(sizes.take_excess(), std::nullopt);
}

TEST(HeldSizes, ThereIsRoomAgainOnceAQuarterIsFree) {
  HeldSizes sizes(kibibytes(100));
  for (int i = 0; i < 11; ++i) sizes.set(fmt::format("a/{}", i), kibibytes(10));
  EXPECT_EQ(sizes.take_excess(), "a/9");
  for (const char* key : {"a/0", "a/1", "a/2"}) {
    EXPECT_FALSE(sizes.has_room_for_cut_objects());
    sizes.set(key, Bytes());
  }
  EXPECT_TRUE(sizes.has_room_for_cut_objects());
  sizes.set("a/9", kibibytes(2));
  EXPECT_FALSE(sizes.has_room_for_cut_objects());
}

}  // namespace
}  // namespace minion::kube
