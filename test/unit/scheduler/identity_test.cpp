#include "common/contract/names.h"
#include "harness.h"

namespace minion::scheduler {
namespace {

class Identity : public testing::Test {
 protected:
  std::string node_of(const std::string& agent_id, const std::string& executor = "minion-1") {
    const auto applicant =
        harness_.core().identify(mesos::AgentId(agent_id), mesos::ExecutorId(executor));
    return applicant ? applicant->node.name : "";
  }

  static Settings issuing() {
    Settings settings = test_settings();
    settings.issues_certificates = true;
    return settings;
  }

  CoreHarness harness_{{agent("a")}, issuing()};
};

TEST_F(Identity, IsOnlyForOurExecutorOnItsOwnAgent) {
  EXPECT_EQ(node_of("a"), "");
  harness_.run("web");
  EXPECT_EQ(node_of("a"), "a");
  EXPECT_EQ(node_of("a", "stranger"), "");
  EXPECT_EQ(node_of("b"), "");
}

TEST_F(Identity, DoesNotFollowANodeThatClaimsAnotherAgent) {
  harness_.run("web");
  const Node own = *harness_.nodes["a"];
  harness_.change_node("0-first",
                       [&](Node& node) { node.meta.annotations = own.meta.annotations; });
  EXPECT_EQ(node_of("a"), "a");
}

TEST_F(Identity, IsNotForAKnownAgentIdAtAnotherAddress) {
  harness_.run("web");
  const std::string own = std::exchange(harness_.agents[0].ip, "10.6.6.6");
  harness_.poll_master();
  EXPECT_EQ(node_of("a"), "");
  harness_.agents[0].ip = own;
  harness_.poll_master();
  EXPECT_EQ(node_of("a"), "a");
}

TEST_F(Identity, PassesToANewAgentOnlyAtTheSameAddress) {
  harness_.agents[0].id = mesos::AgentId("new");
  harness_.agents[0].ip = "10.6.6.6";
  harness_.poll_master();
  EXPECT_TRUE(test::contains(harness_.last_warning("a"), "belongs to an agent at another address"));
  EXPECT_EQ(harness_.nodes["a"]->meta.annotation(contract::kAgentIdAnnotation), "a");
  harness_.agents[0].ip = "10.0.0.1";
  harness_.poll_master();
  EXPECT_EQ(harness_.nodes["a"]->meta.annotation(contract::kAgentIdAnnotation), "new");
}

}  // namespace
}  // namespace minion::scheduler
