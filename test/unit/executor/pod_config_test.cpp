#include "common/base/files.h"
#include "executor/pods/admission.h"
#include "executor/pods/config/dns.h"
#include "executor/pods/config/environment.h"
#include "executor/pods/containers/start_backoff.h"
#include "executor/pods/journal.h"
#include "executor/volumes/atomic_dir.h"
#include "samples.h"
#include "support/results.h"
#include "support/temp_dir.h"

namespace minion::executor {
namespace {

TEST(Variables, ExpandAsOnAKubelet) {
  const StringMap known{{"A", "$(B)"}, {"B", "b"}};
  for (const auto& [text, expanded] : {std::pair("$(B)-$(B)", "b-b"),
                                       {"$(A)", "$(B)"},
                                       {"$$(B) $$$(B)", "$(B) $b"},
                                       {"$(C) $B $(B", "$(C) $B $(B"},
                                       {"$", "$"}}) {
    EXPECT_EQ(expand_variables(text, known), expanded);
  }
}

TEST(Variables, ThatDoubleEachOtherAreRefused) {
  kube::Container container{.env = {{"A", std::string("x")}}};
  container.env.resize(64, {"A", std::string("$(A)$(A)")});
  const PodContext context{std::make_shared<const kube::Pod>(sample::pod())};
  EXPECT_TRUE(test::failed_with(build_environment(context, container, {}, {}), "128 KiB"));
}

TEST(Variables, CannotBlowUpACommand) {
  const StringMap known{{"A", std::string(100'000, 'x')}};
  EXPECT_EQ(expand_words({"$(A)", "$(B $$"}, known).value().at(1), "$(B $");
  EXPECT_TRUE(
      test::failed_with(expand_words(std::vector<std::string>(100'000, "$(A)"), known), "2 MiB"));
}

TEST(Names, FollowTheDnsPolicy) {
  const kube::DnsConfig node = parse_resolv_conf("# c\r\nnameserver 9.9.9.9\r\nsearch\tlan\r\n");
  const ClusterDns cluster{{"10.96.0.10"}, "cluster.local"};
  EXPECT_EQ(resolv_conf(sample::pod(), cluster, node).text,
            "search ns.svc.cluster.local svc.cluster.local cluster.local lan\n"
            "nameserver 10.96.0.10\noptions ndots:5\n");
  EXPECT_EQ(resolv_conf(sample::pod(R"("hostNetwork": true)"), cluster, node).text,
            "search lan\nnameserver 9.9.9.9\n");
  EXPECT_EQ(
      resolv_conf(sample::pod(R"("dnsPolicy": "None", "dnsConfig": {"nameservers": ["::1"]})"),
                  cluster, node)
          .text,
      "nameserver ::1\n");
}

TEST(AtomicDir, ReplacesAllItsFilesAndKeepsNoOldOnes) {
  const test::TempDir root;
  const std::string dir = root.path("volume");
  ASSERT_TRUE(test::succeeded(write_atomic_dir(dir, {{"a", {"1"}}, {"sub/b", {"2"}}})));
  EXPECT_EQ(read_file(dir + "/sub/b"), "2");
  ASSERT_TRUE(test::succeeded(write_atomic_dir(dir, {{"a", {"3"}}})));
  EXPECT_EQ(read_file(dir + "/a"), "3");
  EXPECT_EQ(list_directory(dir).value().size(), 3);
}

TEST(AtomicDir, GoesOnWhenAMountHasTakenAKeysName) {
  const test::TempDir root;
  root.write("volume/a/mounted", "kept");
  ASSERT_TRUE(test::succeeded(write_atomic_dir(root.path("volume"), {{"a", {"1"}}, {"b", {"2"}}})));
  EXPECT_EQ(read_file(root.path("volume/a/mounted")), "kept");
  EXPECT_EQ(read_file(root.path("volume/b")), "2");
}

TEST(AtomicDir, RefusesAPathThatLeavesIt) {
  const test::TempDir root;
  for (const char* path : {"../x", "/x", "a/../../x", "..data", ""}) {
    EXPECT_TRUE(test::failed_with(write_atomic_dir(root.path("v"), {{path, {}}}), "within"));
  }
  EXPECT_TRUE(list_directory(root.path()).value().empty());
}

TEST(Admission, NamesWhatItRefuses) {
  const kube::Pod privileged =
      sample::pod(R"("containers": [{"name": "a", "securityContext": {"privileged": true}}])");
  EXPECT_TRUE(test::contains(refusal_of(privileged.spec, false), "--allow-privileged"));
  EXPECT_EQ(refusal_of(privileged.spec, true), "");
  EXPECT_TRUE(test::contains(refusal_of(sample::pod(R"("fromTheFuture": 1)").spec, true),
                             "spec.fromTheFuture"));
}

TEST(Admission, JudgesEachEphemeralContainerAlone) {
  const kube::Pod pod = sample::pod(R"("ephemeralContainers": [
      {"name": "a", "fromTheFuture": 1}, {"name": "b"},
      {"name": "c", "securityContext": {"privileged": true}}])");
  EXPECT_EQ(refusal_of(pod.spec, false), "");
  const StringMap refusals = ephemeral_refusals_of(pod.spec, false);
  ASSERT_EQ(refusals.size(), 2);
  EXPECT_TRUE(test::contains(refusals.at("a"), "spec.ephemeralContainers[0].fromTheFuture"));
  EXPECT_TRUE(test::contains(refusals.at("c"), "--allow-privileged"));
}

TEST(Admission, LeavesAffinityToTheSchedulerThatChoseTheNode) {
  kube::Pod pod = sample::pod(R"("nodeSelector": {"rack": "a"})");
  EXPECT_TRUE(has_unchecked_affinity(pod));
  pod.status.conditions.push_back({"PodScheduled", true});
  EXPECT_FALSE(has_unchecked_affinity(pod));
}

TEST(Admission, RejectsWhatDoesNotFit) {
  const auto asking = [](const std::string& cpu, int port) {
    const auto pod = std::make_shared<const kube::Pod>(sample::pod(fmt::format(
        R"("containers": [{{"resources": {{"requests": {{"cpu": {}}}}},
                            "ports": [{{"containerPort": 80, "hostPort": {}}}]}}])",
        cpu, port)));
    return DesiredPod{.pod = pod, .ports = fixed_host_ports(*pod)};
  };
  const DesiredPod resident = asking("1", 80);
  const auto reason = [&](const DesiredPod& newcomer) {
    return find_conflict(newcomer, {&resident}, {Millicpu(2000)}).value_or(Rejection()).reason;
  };
  EXPECT_EQ(reason(asking("1", 81)), "");
  EXPECT_EQ(reason(asking("1.001", 81)), "OutOfcpu");
  EXPECT_EQ(reason(asking("0", 80)), "NodePorts");
  DesiredPod task = asking("9", 81);
  EXPECT_EQ(reason(task), "OutOfcpu");
  task.task = mesos::TaskId("t");
  EXPECT_EQ(reason(task), "");
  DesiredPod with_chosen_port = asking("0", 0);
  with_chosen_port.ports = resident.ports;
  EXPECT_EQ(reason(with_chosen_port), "");
}

TEST(Journal, ReadsVersionOneAndUndoesAResize) {
  const test::TempDir root;
  root.write("journal.json", R"({"version": 1, "resources": {"a": {"limits": {"bytes": 5}}},
      "health": {"c": {"postStarted": true, "startedUp": true, "ready": true, "failed": "liveness"}}})");
  Journal(root.path()).set_probe_results(ContainerId("d"), {.pre_stopped = true});
  const Journal journal(root.path());
  EXPECT_EQ(journal.probe_results(ContainerId("c")),
            (ProbeResults{true, true, true, false, "liveness"}));
  EXPECT_TRUE(journal.probe_results(ContainerId("d")).pre_stopped);
  const auto restored = journal.with_allocated_resources(sample::pod());
  ASSERT_TRUE(restored);
  EXPECT_EQ(restored->spec.containers[0].limits.memory, Bytes(5));
  EXPECT_FALSE(journal.with_allocated_resources(*restored));
}

TEST(Admission, RunAsNonRootNeedsANumberThatIsNotZero) {
  const kube::SecurityContext strict{.run_as_non_root = true};
  EXPECT_TRUE(test::succeeded(check_user(strict, {.user = "1000:0"})));
  for (const char* user : {"", "0", "0:5", "nobody"})
    EXPECT_FALSE(check_user(strict, {.user = user}));
  EXPECT_FALSE(check_user({.run_as_user = 0, .run_as_non_root = true}, {.user = "1000"}));
}

TEST(StartBackoff, AFailedPullBacksOffUntilTheImageChanges) {
  StartBackoff backoff;
  for (const Duration wait : {10s, 20s, 30s}) {
    backoff.add({.name = "a", .image = "i:1"}, {"ErrImagePull", "no", 10s, 30s}, sample::kNoon);
    EXPECT_EQ(backoff.failed_starts(sample::kNoon).at("a").retry_at, sample::kNoon + wait);
  }
  EXPECT_EQ(backoff.failed_starts(sample::kNoon).at("a").reason, "ErrImagePull");
  const WallTime later = backoff.next_change(sample::kNoon).value();
  EXPECT_EQ(backoff.failed_starts(later).at("a").reason, "ImagePullBackOff");
  backoff.forget_outdated(sample::pod(R"("containers": [{"name": "a", "image": "i:2"}])").spec);
  EXPECT_TRUE(backoff.failed_starts(later).empty());
}

}  // namespace
}  // namespace minion::executor
