#include "bench.h"
#include "common/contract/names.h"

namespace minion::scheduler {
namespace {

class Identity : public testing::Test {
 protected:
  std::string node_of(const std::string& agent_id, const std::string& executor = "minion-1") {
    const auto applicant =
        bench_.core().identify(mesos::AgentId(agent_id), mesos::ExecutorId(executor));
    return applicant ? applicant->node.name : "";
  }

  static Settings issuing() {
    Settings settings = test_settings();
    settings.issues_certificates = true;
    return settings;
  }

  Bench bench_{{agent("a")}, issuing()};
};

TEST_F(Identity, IsOnlyForOurExecutorOnItsOwnAgent) {
  EXPECT_EQ(node_of("a"), "");
  bench_.run("web");
  EXPECT_EQ(node_of("a"), "a");
  EXPECT_EQ(node_of("a", "stranger"), "");
  EXPECT_EQ(node_of("b"), "");
}

TEST_F(Identity, DoesNotFollowANodeThatClaimsAnotherAgent) {
  bench_.run("web");
  const Node own = *bench_.nodes["a"];
  bench_.change_node("0-first", [&](Node& node) { node.meta.annotations = own.meta.annotations; });
  EXPECT_EQ(node_of("a"), "a");
}

TEST_F(Identity, IsNotForAKnownAgentIdAtAnotherAddress) {
  bench_.run("web");
  const std::string own = std::exchange(bench_.agents[0].ip, "10.6.6.6");
  bench_.survey();
  EXPECT_EQ(node_of("a"), "");
  bench_.agents[0].ip = own;
  bench_.survey();
  EXPECT_EQ(node_of("a"), "a");
}

TEST_F(Identity, PassesToANewAgentOnlyAtTheSameAddress) {
  bench_.agents[0].id = mesos::AgentId("new");
  bench_.agents[0].ip = "10.6.6.6";
  bench_.survey();
  EXPECT_TRUE(contains(bench_.last_warning("a"), "belongs to an agent at another address"));
  EXPECT_EQ(bench_.nodes["a"]->meta.annotation(contract::kAgentIdAnnotation), "a");
  bench_.agents[0].ip = "10.0.0.1";
  bench_.survey();
  EXPECT_EQ(bench_.nodes["a"]->meta.annotation(contract::kAgentIdAnnotation), "new");
}

}  // namespace
}  // namespace minion::scheduler
