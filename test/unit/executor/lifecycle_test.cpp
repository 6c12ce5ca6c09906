#include <algorithm>

#include <gtest/gtest.h>

#include "executor/pods/lifecycle/status.h"
#include "executor/pods/lifecycle/steps.h"
#include "samples.h"

namespace minion::executor {
namespace {

using Names = std::vector<std::string>;

// A pod on a runtime that does at once whatever it is asked.
class Lifecycle : public testing::Test {
 protected:
  void given(const std::string& spec) { pod_ = sample::pod(spec); }

  Steps sync() {
    const kube::PodStatus known = status_;
    PodFacts facts{pod_, known, containers_, {}, stop_request_, refusal_, "10.0.0.1", now_, "fake"};
    facts.probe_results = probe_results_;
    facts.ephemeral_refusals = ephemeral_refusals_;
    status_ = describe_pod(facts);
    return next_steps(facts);
  }

  // Carries out starts and removals until there are none, and gives the names that were started.
  Names settle() {
    Names started;
    for (Steps steps = sync(); steps.start || !steps.remove.empty(); steps = sync()) {
      std::erase_if(containers_, [&](const Container& container) {
        return std::count(steps.remove.begin(), steps.remove.end(), container.id) > 0;
      });
      if (!steps.start) continue;
      started.push_back(steps.start->identity.name);
      containers_.push_back({.id = ContainerId(std::to_string(++made_)),
                             .identity = steps.start->identity,
                             .state = Container::State::kRunning,
                             .created = now_,
                             .started = now_,
                             .ip = "172.17.0.2"});
    }
    return started;
  }

  Names stopping() {
    Names names;
    for (const Steps::Stop& stop : sync().stop) names.push_back(stop.name);
    return names;
  }

  void exits(const std::string& name, int code) {
    for (Container& container : containers_) {
      if (container.identity.name != name || container.state != Container::State::kRunning)
        continue;
      container.state = Container::State::kExited;
      container.exit_code = code;
      container.finished = now_;
    }
  }

  ProbeResults& newest_probe_results() { return probe_results_[containers_.back().id]; }

  const kube::ContainerStatus& status_of(const std::string& name) const {
    return *status_.find_container(name);
  }

  kube::Pod pod_ = sample::pod();
  kube::PodStatus status_;
  std::vector<Container> containers_;
  std::map<ContainerId, ProbeResults> probe_results_;
  std::optional<StopRequest> stop_request_;
  std::string refusal_;
  StringMap ephemeral_refusals_;
  WallTime now_ = sample::kNoon;
  int made_ = 0;
};

constexpr const char* kWithSidecars = R"(
  "initContainers": [{"name": "s1", "restartPolicy": "Always"}, {"name": "init"},
                     {"name": "s2", "restartPolicy": "Always"}],
  "containers": [{"name": "a"}, {"name": "b"}])";

TEST_F(Lifecycle, ContainersStartInOrderAndStopInReverse) {
  given(kWithSidecars);
  EXPECT_EQ(settle(), (Names{"POD", "s1", "init"}));
  EXPECT_EQ(status_.phase, kube::Phase::kPending);
  EXPECT_EQ(status_of("a").state.reason, "PodInitializing");
  exits("init", 0);
  EXPECT_EQ(settle(), (Names{"s2", "a", "b"}));
  EXPECT_TRUE(status_.ready());
  EXPECT_EQ(status_.pod_ip, "172.17.0.2");

  stop_request_ = StopRequest{now_ + 30s};
  for (const Names& expected : {Names{"a", "b"}, Names{"s2"}, Names{"s1"}}) {
    EXPECT_EQ(stopping(), expected);
    EXPECT_EQ(status_.phase, kube::Phase::kRunning);
    for (const std::string& name : expected) exits(name, 0);
  }
  EXPECT_EQ(settle(), Names{});
  EXPECT_EQ(status_.phase, kube::Phase::kSucceeded);
}

TEST_F(Lifecycle, ASandboxWithNoLinkIsFinishedIfItIsNewAndReplacedIfItHasLostIt) {
  given(R"("containers": [{"name": "a"}])");
  containers_.push_back({.id = ContainerId("first"),
                         .identity = sync().start->identity,
                         .state = Container::State::kRunning,
                         .needs_link = true});
  EXPECT_EQ(sync().start->identity, containers_.front().identity);

  containers_.front().ip = "10.224.0.2";
  EXPECT_EQ(settle(), Names{"a"});
  containers_.front().ip.clear();
  EXPECT_EQ(stopping(), Names{"a"});
  exits("a", 0);
  EXPECT_EQ(sync().start->identity.attempt, 1);
}

TEST_F(Lifecycle, AtTheDeadlineEverythingIsKilledTogether) {
  given(kWithSidecars);
  settle();
  exits("init", 0);
  settle();
  stop_request_ = StopRequest{now_};
  EXPECT_EQ(stopping(), (Names{"a", "b", "s2", "s1"}));
  EXPECT_EQ(sync().stop.front().grace, 0s);
}

TEST_F(Lifecycle, RestartsBackOffToFiveMinutesAndAHealthyRunResetsThat) {
  settle();
  exits("a", 1);
  EXPECT_EQ(settle(), Names{"a"});
  for (const Duration wait : {10s, 20s, 40s, 80s, 160s, 300s, 300s}) {
    exits("a", 1);
    EXPECT_EQ(settle(), Names{});
    EXPECT_EQ(status_of("a").state.reason, "CrashLoopBackOff");
    EXPECT_EQ(sync().sync_again, now_ + wait);
    now_ += wait;
    EXPECT_EQ(settle(), Names{"a"});
  }
  EXPECT_EQ(status_of("a").restart_count, 8);
  EXPECT_EQ(containers_.size(), 3);
  now_ += 10min;
  exits("a", 1);
  EXPECT_EQ(settle(), Names{"a"});
}

TEST_F(Lifecycle, AFailedInitContainerFailsAPodThatNeverRestarts) {
  given(R"("restartPolicy": "Never", "initContainers": [{"name": "i"}],
           "containers": [{"name": "a"}])");
  settle();
  exits("i", 2);
  EXPECT_EQ(settle(), Names{});
  EXPECT_EQ(status_.phase, kube::Phase::kFailed);
}

TEST_F(Lifecycle, AnInitContainerThatSucceededIsNotBlamedOnceTheSandboxHasGone) {
  given(R"("restartPolicy": "Never", "initContainers": [{"name": "a"}, {"name": "b"}],
           "containers": [{"name": "c"}])");
  settle();
  exits("a", 0);
  settle();
  exits("b", 1);
  exits("POD", 0);
  settle();
  EXPECT_EQ(status_.find_condition("Initialized")->message,
            "containers with incomplete status: [b]");
}

TEST_F(Lifecycle, ATerminalPhaseIsFinalEvenWhenTheRuntimeForgets) {
  given(R"("restartPolicy": "OnFailure", "containers": [{"name": "a"}])");
  settle();
  exits("a", 0);
  settle();
  const kube::PodStatus ended = status_;
  containers_.clear();
  EXPECT_EQ(settle(), Names{});
  EXPECT_EQ(status_, ended);
  EXPECT_EQ(status_.phase, kube::Phase::kSucceeded);
}

TEST_F(Lifecycle, AContainerThatTheRuntimeLostCountsAsARestart) {
  settle();
  containers_.clear();
  EXPECT_EQ(settle(), (Names{"POD", "a"}));
  EXPECT_EQ(status_of("a").restart_count, 1);
  EXPECT_EQ(status_of("a").last_state->reason, "ContainerStatusUnknown");
}

TEST_F(Lifecycle, ALostContainerThatMustNotRestartDoesNotRunTwice) {
  given(R"("restartPolicy": "Never", "containers": [{"name": "a"}])");
  settle();
  containers_.clear();
  EXPECT_EQ(settle(), Names{});
  EXPECT_EQ(status_.phase, kube::Phase::kFailed);
}

TEST_F(Lifecycle, AContainerThatAKilledExecutorMadeIsStartedAndNotMadeAgain) {
  settle();
  containers_.back().state = Container::State::kCreated;
  status_ = {};
  EXPECT_EQ(sync().start.value().made, containers_.back().id);
}

TEST_F(Lifecycle, ANewSandboxRunsTheInitContainersAgain) {
  given(R"("initContainers": [{"name": "i"}], "containers": [{"name": "a"}])");
  settle();
  exits("i", 0);
  settle();
  exits("POD", 137);
  EXPECT_EQ(stopping(), Names{"a"});
  exits("a", 0);
  EXPECT_EQ(settle(), (Names{"POD", "i"}));
  exits("i", 0);
  EXPECT_EQ(settle(), Names{"a"});
}

TEST_F(Lifecycle, AContainerThatIsMadeToExitWithZeroNeverShowsAsDone) {
  given(R"("restartPolicy": "OnFailure", "containers": [{"name": "a"}])");
  settle();
  newest_probe_results().failed = ProbeResults::kLiveness;
  exits("a", 0);
  sync();
  EXPECT_EQ(status_of("a").state.kind, kube::ContainerState::Kind::kWaiting);
  EXPECT_EQ(settle(), Names{"a"});
}

TEST_F(Lifecycle, ANewImageReplacesTheContainer) {
  settle();
  pod_.spec.containers[0].image = "i:2";
  EXPECT_EQ(stopping(), Names{"a"});
  exits("a", 0);
  EXPECT_EQ(settle(), Names{"a"});
  EXPECT_EQ(status_of("a").image, "i:2");
}

TEST_F(Lifecycle, AnActiveDeadlineFailsThePod) {
  given(R"("activeDeadlineSeconds": 5, "containers": [{"name": "a"}])");
  settle();
  EXPECT_EQ(sync().sync_again, now_ + 5s);
  now_ += 5s;
  EXPECT_EQ(stopping(), Names{"a"});
  exits("a", 0);
  settle();
  EXPECT_EQ(status_.phase, kube::Phase::kFailed);
  EXPECT_EQ(status_.reason, "DeadlineExceeded");
}

TEST_F(Lifecycle, APostStartHookHoldsBackTheNextContainer) {
  given(R"("containers": [{"name": "a", "lifecycle": {"postStart": {"sleep": {"seconds": 1}}}},
                          {"name": "b"}])");
  EXPECT_EQ(settle(), (Names{"POD", "a"}));
  EXPECT_EQ(status_of("a").state.reason, "ContainerCreating");
  newest_probe_results().post_started = true;
  EXPECT_EQ(settle(), Names{"b"});
}

TEST_F(Lifecycle, ASidecarsStartupProbeHoldsBackThePodAndItsReadinessCounts) {
  given(R"("initContainers": [{"name": "s", "restartPolicy": "Always",
           "startupProbe": {"exec": {}}, "readinessProbe": {"exec": {}}}],
           "containers": [{"name": "a"}])");
  EXPECT_EQ(settle(), (Names{"POD", "s"}));
  ProbeResults& sidecar = newest_probe_results();
  sidecar.started_up = true;
  EXPECT_EQ(settle(), Names{"a"});
  EXPECT_FALSE(status_.ready());
  sidecar.ready = true;
  sync();
  EXPECT_TRUE(status_.ready());
}

TEST_F(Lifecycle, AFailedProbeRestartsAContainerEvenIfItExitsCleanly) {
  given(R"("restartPolicy": "OnFailure", "containers": [{"name": "a",
           "livenessProbe": {"exec": {}, "terminationGracePeriodSeconds": 3}}])");
  settle();
  newest_probe_results().failed = ProbeResults::kLiveness;
  EXPECT_EQ(sync().stop.at(0).grace, 3s);
  exits("a", 0);
  EXPECT_EQ(settle(), Names{"a"});
  EXPECT_EQ(stopping(), Names{});
}

TEST_F(Lifecycle, AnEphemeralContainerRunsOnceAndCountsForNothing) {
  given(R"("containers": [{"name": "a"}], "ephemeralContainers": [{"name": "e"}])");
  EXPECT_EQ(settle(), (Names{"POD", "a", "e"}));
  exits("e", 1);
  EXPECT_EQ(settle(), Names{});
  EXPECT_TRUE(status_.ready());
  EXPECT_EQ(status_of("e").state.exit_code, 1);
}

TEST_F(Lifecycle, ARefusedPodStartsNothing) {
  refusal_ = "no";
  EXPECT_EQ(settle(), Names{});
  EXPECT_EQ(status_.reason, "Unsupported");
}

TEST_F(Lifecycle, APodThatHasRunIsRefusedAllTheSame) {
  settle();
  refusal_ = "no";
  EXPECT_EQ(stopping(), Names{});
  exits("a", 1);
  EXPECT_EQ(settle(), Names{});
  EXPECT_EQ(status_.phase, kube::Phase::kRunning);
  EXPECT_EQ(status_of("a").state.reason, "Unsupported");
  containers_.clear();
  EXPECT_EQ(settle(), Names{});
}

TEST_F(Lifecycle, ARefusedEphemeralContainerHoldsUpNoOther) {
  given(R"("containers": [{"name": "a"}], "ephemeralContainers": [{"name": "e"}, {"name": "f"}])");
  ephemeral_refusals_ = {{"e", "no"}};
  EXPECT_EQ(settle(), (Names{"POD", "a", "f"}));
  EXPECT_EQ(status_of("e").state.reason, "Unsupported");
  EXPECT_EQ(status_.reason, "");
}

TEST_F(Lifecycle, TheNodesShutdownIsADisruptionAndADeletionIsNot) {
  settle();
  stop_request_ = StopRequest{now_};
  sync();
  EXPECT_EQ(status_.find_condition("DisruptionTarget"), nullptr);
  stop_request_->reason = kNodeShutDown;
  exits("a", 0);
  settle();
  ASSERT_NE(status_.find_condition("DisruptionTarget"), nullptr);
  EXPECT_EQ(status_.find_condition("DisruptionTarget")->reason, "TerminationByKubelet");
}

TEST_F(Lifecycle, AStatusEqualsItsStoredCopy) {
  pod_.meta.generation = 3;
  now_ += 123ms;
  settle();
  exits("a", 1);
  settle();
  kube::PodStatus stored = kube::decode_pod_status(encode_status_patch(status_));
  stored.conditions.resize(status_.conditions.size());  // The rest remove those of a resize.
  EXPECT_EQ(stored, status_);
}

}  // namespace
}  // namespace minion::executor
