#include <gmock/gmock.h>

#include "common/grpc/call.h"
#include "executor/pods/stop_order.h"
#include "executor/volumes/csi/driver.h"
#include "executor/volumes/csi/expansion.h"
#include "executor/volumes/csi/kubelet_dir.h"
#include "executor/volumes/csi/targets.h"
#include "executor/volumes/nfs.h"
#include "samples.h"
#include "support/results.h"
#include "support/temp_dir.h"

namespace minion::executor::csi {
namespace {

using namespace std::string_literals;
using test::failed_with;
using test::succeeded;

kube::PersistentVolume csi_volume(std::string mode, std::string fs_type = "") {
  return {.source = kube::CsiVolume{"d", "h", std::move(fs_type)},
          .access_modes = {std::move(mode)}};
}

kube::Pod pod_with_host_path(const std::string& path, const std::string& propagation = "None") {
  return sample::pod(fmt::format(
      R"("containers": [{{"volumeMounts": [{{"name": "v", "mountPropagation": "{}"}}]}}],
         "volumes": [{{"name": "v", "hostPath": {{"path": "{}"}}}}])",
      propagation, path));
}

TEST(CsiProtocol, AnEmptyMessageSaysThatAVolumeIsABlockDevice) {
  const Request request = stage_volume({.id = "v", .capability = {.is_block = true}});
  EXPECT_EQ(request.message, "\x0a\x01v\x22\x06\x0a\x00\x1a\x02\x08\x01"s);
}

TEST(CsiProtocol, UnknownAndMistypedFieldsAreSkippedAndABrokenMessageIsRefused) {
  const NodeInfo node = decode_node_info("\x08\x05\x0a\x01n\x10\x07\x7a\x01x").value();
  EXPECT_EQ(node.node_id, "n");
  EXPECT_EQ(node.max_volumes, 7);
  EXPECT_TRUE(failed_with(decode_node_info("\x0a\x09n"), "cannot be decoded"));
  EXPECT_TRUE(failed_with(decode_capabilities("\x0a\x02\x0a\x7f"), "cannot be decoded"));
}

TEST(CsiProtocol, AnErrorLosesEverySecretOfItsRequestHoweverTheyOverlap) {
  const Request request = publish_volume(
      {.secrets = {
           {"a", "hunter"}, {"b", "hunter2!"}, {"key", "line one\r\nline two\n"}, {"c", ""}}});
  EXPECT_EQ(without_secrets(R"(pw=hunter2! key="line one\r\nline two" at 3)", request),
            R"(pw=*** key="***\r\n***" at 3)");
  EXPECT_EQ(without_secrets(R"("back\\slash\u003cmore")", {.secrets = {R"(back\slash<more)"}}),
            R"("***\\***\u003c***")");
}

TEST(CsiDriver, ThatWouldSpoilTheCsiNodeIsRefused) {
  EXPECT_TRUE(succeeded(check_plugin({.name = "Disks.example.com", .versions = {"0.3", "v1.2"}})));
  EXPECT_TRUE(failed_with(check_plugin({.name = "../x", .versions = {"1.0.0"}}), "valid name"));
  EXPECT_TRUE(failed_with(check_plugin({.name = "a", .versions = {"2.0", "10.1"}}), "speaks 1.x"));
  EXPECT_TRUE(succeeded(check_node_info({"n", 0, {{"example.com/zone", ""}}})));
  for (const std::string& id : {""s, "\xff"s, std::string(257, 'n')}) {
    EXPECT_TRUE(failed_with(check_node_info({id}), "node id"));
  }
  EXPECT_TRUE(failed_with(check_node_info({"n", 0, {{"zone", "a b"}}}), "not a valid label"));
}

TEST(CsiDriver, GetsTheAccessModeThatAKubeletWouldSend) {
  const std::map<std::string, std::pair<int, int>> cases{{"ReadWriteOnce", {1, 7}},
                                                         {"ReadWriteOncePod", {1, 6}},
                                                         {"ReadOnlyMany", {3, 3}},
                                                         {"ReadWriteMany", {5, 5}}};
  for (const auto& [mode, expected] : cases) {
    const auto sent = [volume = csi_volume(mode)](bool newer) {
      return static_cast<int>(capability_of(volume, {}, {.knows_single_node_modes = newer}).mode);
    };
    EXPECT_EQ(std::pair(sent(false), sent(true)), expected) << mode;
  }
}

TEST(CsiDriver, ThatTakesTheMountGroupIsLeftToApplyIt) {
  const kube::Pod pod = sample::pod(R"("securityContext": {"fsGroup": 7})");
  const kube::PersistentVolume volume = csi_volume("ReadWriteOnce", "ext4");
  EXPECT_EQ(capability_of(volume, pod, {}).mount_group, "");
  EXPECT_TRUE(node_applies_fs_group(volume, {}, {}));
  EXPECT_EQ(capability_of(volume, pod, {.takes_mount_group = true}).mount_group, "7");
  EXPECT_FALSE(node_applies_fs_group(volume, {}, {.takes_mount_group = true}));
}

TEST(CsiExpansion, IsTheNodesTurnOnlyWhenTheClaimSaysSo) {
  const auto of = [](const std::string& members) {
    return expansion_of(Json::parse("{" + members + "}").value(), mebibytes(1));
  };
  const auto with_status = [&](const std::string& status) {
    return of(R"("status": {"allocatedResourceStatuses": {"storage": ")" + status + R"("},
                            "conditions": [{"type": "FileSystemResizePending"}]})");
  };
  EXPECT_EQ(with_status("NodeResizePending"), Expansion::kPending);
  EXPECT_EQ(with_status("NodeResizeInProgress"), Expansion::kPending);
  EXPECT_EQ(with_status(""), Expansion::kPending);
  EXPECT_EQ(with_status("NodeResizeInfeasible"), Expansion::kNone);
  EXPECT_EQ(with_status("ControllerResizeInProgress"), Expansion::kNone);

  const std::string grown = R"("status": {"capacity": {"storage": "2Mi"}})";
  const std::string shared = grown + R"(, "spec": {"accessModes": ["ReadWriteMany"]})";
  EXPECT_EQ(of(grown), Expansion::kNone);
  EXPECT_EQ(of(shared), Expansion::kElsewhere);
  EXPECT_EQ(of(shared + R"(, "metadata": {"annotations": {
                "volume.kubernetes.io/node-expansion-not-required": "true"}})"),
            Expansion::kNone);
}

TEST(CsiExpansion, KeepsOtherConditionsAndIsTriedAgainAfterAnOrdinaryFailure) {
  const Json claim = Json::parse(R"({"metadata": {"resourceVersion": "7"}, "status": {
      "conditions": [{"type": "Resizing"}, {"type": "ModifyingVolume"}]}})")
                         .value();
  const Json finished = expansion_finished(claim, mebibytes(2));
  EXPECT_EQ(finished["metadata"]["resourceVersion"].text(), "7");
  EXPECT_EQ(finished["status"]["conditions"].dump(), R"([{"type":"ModifyingVolume"}])");
  const Json failed = expansion_failed(claim, {"busy", code_of(grpc::kUnknown)}, WallTime());
  EXPECT_EQ(failed["status"]["conditions"].size(), 3);
  EXPECT_FALSE(failed["status"]["allocatedResourceStatuses"]);
}

TEST(CsiKubeletDir, IsMountedInTheseWaysOnlyByDrivers) {
  const auto is_driver = [](const std::string& path, const std::string& propagation = "None") {
    return is_driver_pod(pod_with_host_path(path, propagation).spec);
  };
  EXPECT_TRUE(is_driver("/var/lib/kubelet/plugins_registry/"));
  EXPECT_TRUE(is_driver("/var/lib/kubelet/plugins/ebs"));
  EXPECT_TRUE(is_driver("/var/lib/kubelet/pods", "Bidirectional"));
  EXPECT_FALSE(is_driver("/var/lib/kubelet/pods", "HostToContainer"));
  EXPECT_FALSE(is_driver("/var/lib/kubelet/plugins-old"));
  EXPECT_FALSE(is_driver("/", "Bidirectional"));
}

class CsiHost : public testing::Test {
 protected:
  // The directory that the node of that name gets, relative to the host's root.
  std::string open(const std::string& node, bool has_mounts = false) {
    KubeletDir directory(root_.path("kubelet"), root_.path(node));
    EXPECT_TRUE(succeeded(directory.open(has_mounts)));
    EXPECT_TRUE(path_exists(directory.on_host("/var/lib/kubelet/plugins_registry")));
    EXPECT_EQ(directory.on_host("/var/lib/kubelet/seccomp"), "/var/lib/kubelet/seccomp");
    return directory.root().substr(real_path(root_.path()).value().size());
  }

  test::TempDir root_;
};

TEST_F(CsiHost, LendsItsDirectoryToOneNodeAtATime) {
  EXPECT_EQ(open("first"), "/kubelet");
  EXPECT_EQ(open("second"), "/second/kubelet");
  KubeletDir(root_.path("kubelet"), root_.path("second")).give_up();
  EXPECT_EQ(open("first"), "/kubelet");
  KubeletDir(root_.path("kubelet"), root_.path("first")).give_up();
  EXPECT_EQ(open("second"), "/second/kubelet");
  EXPECT_EQ(open("third"), "/kubelet");
  ASSERT_TRUE(succeeded(remove_tree(root_.path("third"))));
  EXPECT_EQ(open("fourth"), "/kubelet");
}

TEST_F(CsiHost, ThatGainsAKubeletKeepsItsNodeOnlyForTheVolumesThatAreMounted) {
  EXPECT_EQ(open("node"), "/kubelet");
  root_.write("kubelet/pki/kubelet.crt", "");
  EXPECT_EQ(open("node", true), "/kubelet");
  EXPECT_EQ(open("node"), "/node/kubelet");
  EXPECT_FALSE(path_exists(root_.path("kubelet/.minion")));
}

TEST_F(CsiHost, KeepsFilesThatAreLeftAtAMountPoint) {
  const std::string file = root_.write("pod/volume/mount/data", "rows");
  EXPECT_TRUE(succeeded(remove_target(root_.path("pod/volume/mount"), 2)));
  EXPECT_EQ(read_file(file), "rows");
  EXPECT_TRUE(succeeded(remove_target(file, 3)));
  EXPECT_THAT(list_directory(root_.path()).value(), testing::IsEmpty());
}

TEST_F(CsiHost, HasRecordsThatTheNextMinionCanReadWhateverBecameOfTheOthers) {
  const MountRecord record{
      "ns", "db", kube::Uid("u1"), std::string(253, 'v'), "d", "a/^\n", false, true, true, true};
  ASSERT_TRUE(succeeded(write_mount_record(root_.path(), record)));
  root_.write("mounts/empty.json", "");
  root_.write("mounts/astray.json", R"({"version": 1, "podUID": "u2", "name": "../.."})");
  const std::string later = root_.write("mounts/later.json", R"({"version": 2})");
  EXPECT_EQ(read_mount_records(root_.path()), std::vector{record});
  EXPECT_TRUE(path_exists(later));
}

TEST(NfsCommand, KeepsAServerAndAPathAsText) {
  const auto command = [](const std::string& server, const std::string& path = "/a b") {
    return nfs_mount_command(
        {.volume = {.source = kube::NfsVolume{server, path}, .mount_options = {"hard"}},
         .read_only = true},
        "/point");
  };
  EXPECT_THAT(command("fd00::1").value(),
              testing::ElementsAre("mount", "-t", "nfs", "-o", "hard,ro,fg,retry=0",
                                   "[fd00::1]:/a b", "/point"));
  for (const char* server : {"", "--bind", "/dev/sda", "LABEL=root", "a b"}) {
    EXPECT_TRUE(failed_with(command(server), "is not the name or the address")) << server;
  }
  EXPECT_TRUE(failed_with(command("a", "/b\0c"s), "is not an absolute path"));
}

class DriverStop : public testing::Test {
 protected:
  bool is_held(DriverDemand demand, Duration after = 0s) {
    return order_.holds_back(sources_, desired_, demand, WallTime() + after);
  }

  PodSources sources_{.containers = {{.state = Container::State::kRunning}}};
  DesiredPod desired_{
      .pod = std::make_shared<const kube::Pod>(pod_with_host_path("/var/lib/kubelet/plugins")),
      .stop = DesiredPod::Stop{30s}};
  StopOrder order_;
};

TEST_F(DriverStop, InAShutdownWaitsForTheVolumesButNotPastItsDeadline) {
  desired_.stop->shutdown_at = WallTime() + 38s;
  EXPECT_TRUE(is_held({.has_users = true}, 30s));
  EXPECT_TRUE(is_held({.is_releasing = true}, 30s));
  EXPECT_FALSE(is_held({.is_releasing = true}, 37s));
  EXPECT_FALSE(is_held({}));
  sources_.last = desired_;
  EXPECT_FALSE(is_held({.has_users = true}));
}

TEST_F(DriverStop, AfterAKillWaitsOnlyForPodsThatAreKilledToo) {
  desired_.delete_from_api = true;
  EXPECT_TRUE(is_held({.has_users = true}));
  EXPECT_TRUE(is_held({.has_users = true, .has_stopping_users = true}, 1h));
  EXPECT_FALSE(is_held({.has_users = true}, 3s));
}

TEST_F(DriverStop, AfterADeletionWaitsForNothing) {
  kube::Pod pod = *desired_.pod;
  pod.meta.deletion_time = WallTime();
  desired_.pod = std::make_shared<const kube::Pod>(pod);
  desired_.delete_from_api = true;
  EXPECT_FALSE(is_held({true, true, true}));
}

}  // namespace
}  // namespace minion::executor::csi
