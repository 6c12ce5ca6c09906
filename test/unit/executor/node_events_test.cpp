#include "executor/node/node_events.h"

#include <gmock/gmock.h>

namespace minion::executor {
namespace {

using testing::ElementsAre;
using testing::FieldsAre;
using testing::IsEmpty;

NodeObject node_booted_as(std::string boot_id, bool ready) {
  return {.meta = {.name = "n"},
          .conditions = {{.type = "Ready", .holds = ready}},
          .boot_id = std::move(boot_id)};
}

TEST(NodeEvents, FollowReadinessAndReboots) {
  const NodeObject up = node_booted_as("1", true);
  EXPECT_THAT(node_events(up, up), IsEmpty());
  EXPECT_THAT(node_events(up, node_booted_as("1", false)),
              ElementsAre(FieldsAre("NodeNotReady", "Node n status is now: NodeNotReady", false)));
  EXPECT_THAT(node_events(node_booted_as("0", false), up),
              ElementsAre(FieldsAre("Rebooted", "Node n has been rebooted, boot id: 1", true),
                          FieldsAre("NodeReady", "Node n status is now: NodeReady", false)));
}

TEST(NodeEvents, AFirstBootIdIsNoReboot) {
  EXPECT_THAT(node_events(node_booted_as("", true), node_booted_as("1", true)), IsEmpty());
}

}  // namespace
}  // namespace minion::executor
