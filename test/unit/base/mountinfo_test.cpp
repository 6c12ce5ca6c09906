#include "common/base/mountinfo.h"

#include <gmock/gmock.h>

namespace minion {
namespace {

TEST(Mountinfo, UndoesTheKernelsEscapesAndSkipsWhatIsNoMount) {
  const auto entries = parse_mountinfo(
      "36 35 98:0 /a\\040b /mnt/my\\040disk rw shared:1 master:2 - overlay none "
      "rw,upperdir=/x\\054y\\134\n"
      "cut short\n"
      "37 35 0:5 / /dev rw - tmpfs tmpfs rw\n");
  ASSERT_THAT(entries, testing::SizeIs(2));
  EXPECT_EQ(entries[0].root, "/a b");
  EXPECT_EQ(entries[0].mount_point, "/mnt/my disk");
  EXPECT_EQ(entries[0].type, "overlay");
  EXPECT_THAT(entries[0].options, testing::ElementsAre("rw", "upperdir=/x,y\\"));
  EXPECT_TRUE(entries[0].is_shared && !entries[1].is_shared);
  EXPECT_EQ(entries[1].mount_point, "/dev");
}

}  // namespace
}  // namespace minion
