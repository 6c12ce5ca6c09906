#include "executor/pods/qos.h"

#include <gtest/gtest.h>

#include "samples.h"

namespace minion::executor {
namespace {

// Of each container, on a node with 1000 MiB.
std::vector<int> oom_scores(const std::string& spec) {
  const kube::Pod pod = sample::pod(spec);
  std::vector<int> scores;
  for (const kube::Container& container : pod.spec.containers) {
    scores.push_back(oom_score_adj(pod.spec, container, mebibytes(1000)));
  }
  return scores;
}

std::string requesting(const std::string& memory, const std::string& more = "") {
  return R"({"name": "c", )" + more + R"("resources": {"requests": {"memory": ")" + memory +
         "\"}}}";
}

constexpr const char* kGuaranteed =
    R"({"name": "g", "resources": {"limits": {"cpu": "1", "memory": "100Mi"}}})";

TEST(OomScore, FollowsTheClassOfTheWholePod) {
  const std::string guaranteed = kGuaranteed;
  EXPECT_EQ(oom_scores(R"("containers": [{"name": "a"}])"), std::vector{1000});
  EXPECT_EQ(oom_scores(R"("containers": [)" + requesting("0") + "]"), std::vector{1000});
  EXPECT_EQ(oom_scores(R"("containers": [)" + guaranteed + "]"), std::vector{-997});
  EXPECT_EQ(oom_scores(R"("initContainers": [{"name": "i"}], "containers": [)" + guaranteed + "]"),
            (std::vector{999, 900}));
  EXPECT_EQ(
      oom_scores(R"("priorityClassName": "system-node-critical", "containers": [{"name": "a"}])"),
      std::vector{-997});
}

TEST(OomScore, OfABurstableContainerStaysBetweenTheOtherClasses) {
  for (const auto& [memory, score] :
       {std::pair("1", 999), {"250Mi", 750}, {"1000Mi", 3}, {"7Ei", 3}}) {
    EXPECT_EQ(oom_scores(R"("containers": [)" + requesting(memory) + "]"), std::vector{score});
  }
}

TEST(OomScore, FollowsThePodsOwnResourcesIfItHasAny) {
  const std::string both = R"({"cpu": "1", "memory": "500Mi"})";
  EXPECT_EQ(oom_scores(R"("resources": {"requests": )" + both + R"(, "limits": )" + both +
                       R"(}, "containers": [{"name": "a"}])"),
            std::vector{-997});
  EXPECT_EQ(oom_scores(R"("resources": {"requests": )" + both + R"(}, "containers": [)" +
                       requesting("100Mi") + R"(, {"name": "b"}])"),
            (std::vector{700, 800}));
}

TEST(OomScore, OfASidecarIsNoHigherThanThatOfAnyMainContainer) {
  const std::string always = R"("restartPolicy": "Always", )";
  EXPECT_EQ(
      oom_scores(R"("initContainers": [)" + requesting("10Mi", always) + "," +
                 requesting("500Mi", always) + "," + requesting("10Mi") + R"(], "containers": [)" +
                 requesting("200Mi") + "," + requesting("300Mi") + "]"),
      (std::vector{800, 500, 990, 800, 700}));
}

}  // namespace
}  // namespace minion::executor
