#include <fcntl.h>
#include <sys/stat.h>
#include <unistd.h>

#include <cstdio>
#include <thread>

#include "common/http/server.h"
#include "executor/pods/config/security.h"
#include "executor/volumes/empty_dir.h"
#include "executor/volumes/pod_volumes.h"
#include "executor/volumes/sub_path.h"
#include "executor/volumes/termination_message_file.h"
#include "executor/volumes/volume_tree.h"
#include "samples.h"
#include "support/results.h"
#include "support/temp_dir.h"

namespace minion::executor {
namespace {

class VolumeTree : public testing::Test {
 protected:
  VolumeTree() {
    root_.write("volume/dir/file", "inside");
    root_.write("outside/file", "outside");
  }

  void link(const std::string& name, const std::string& target) const {
    ASSERT_EQ(::symlink(target.c_str(), root_.path("volume/" + name).c_str()), 0);
  }
  Result<std::string> read(const std::string& sub_path) const {
    return open_sub_path(volume_, sub_path).and_then([](const Fd& file) {
      return read_file(fmt::format("/proc/self/fd/{}", file.get()));
    });
  }
  mode_t mode_of(const std::string& name) const {
    struct stat info {};
    EXPECT_EQ(::stat(root_.path(name).c_str(), &info), 0);
    return info.st_mode & ALLPERMS;
  }

  test::TempDir root_;
  std::string volume_ = root_.path("volume");
};

TEST_F(VolumeTree, ASubPathFollowsLinksOnlyWithinTheVolume) {
  link("dir/up", "..");
  link("absolute", volume_ + "/dir");
  EXPECT_EQ(read("dir/up/./dir//file"), "inside");
  EXPECT_EQ(read("absolute/file"), "inside");

  link("relative-out", "../outside");
  link("absolute-out", root_.path("outside"));
  link("lookalike", volume_ + "-not/dir");
  link("detour", volume_ + "/../outside");
  for (const std::string name : {"relative-out", "absolute-out", "lookalike", "detour"}) {
    EXPECT_TRUE(test::failed_with(read(name + "/new"), "leads out of the volume")) << name;
  }
  EXPECT_EQ(list_directory(root_.path("outside")).value().size(), 1);
  link("loop", "loop");
  EXPECT_TRUE(test::failed_with(read("loop"), "links"));
}

TEST_F(VolumeTree, AMissingSubPathGetsTheVolumesMode) {
  ASSERT_EQ(::chmod(volume_.c_str(), 02777), 0);
  ASSERT_TRUE(test::succeeded(open_sub_path(volume_, "new/deeper")));
  EXPECT_EQ(mode_of("volume/new/deeper"), 02777);
}

TEST_F(VolumeTree, ASubPathStaysInsideWhileALinkIsSwappedIn) {
  link("link", root_.path("outside"));
  const std::jthread swapper([this](const std::stop_token& stop) {
    while (!stop.stop_requested()) {
      ::renameat2(AT_FDCWD, root_.path("volume/dir").c_str(), AT_FDCWD,
                  root_.path("volume/link").c_str(), RENAME_EXCHANGE);
    }
  });
  int opened = 0;
  for (int refused = 0; opened < 1000 || refused < 1000;) {
    const auto text = read("dir/file");
    ASSERT_EQ(text.value_or("inside"), "inside");
    ++(text ? opened : refused);
  }
}

TEST_F(VolumeTree, AnFsGroupGetsAllButWhatLinksPointTo) {
  link("out", root_.path("outside/file"));
  for (const char* name : {"volume/dir", "volume/dir/file", "outside/file"}) {
    ASSERT_EQ(::chmod(root_.path(name).c_str(), 0700), 0);
  }
  ASSERT_TRUE(test::succeeded(give_to_group(volume_, ::getegid(), 0660)));
  EXPECT_EQ(mode_of("volume/dir"), 02770);
  EXPECT_EQ(mode_of("volume/dir/file"), 0760);
  EXPECT_EQ(mode_of("outside/file"), 0700);

  ASSERT_EQ(::chmod(root_.path("volume/dir/file").c_str(), 0600), 0);
  ASSERT_TRUE(test::succeeded(give_to_group(volume_, ::getegid(), 0660, true)));
  EXPECT_EQ(mode_of("volume/dir/file"), 0600);
}

TEST_F(VolumeTree, IsRemovedHoweverWideAndDeep) {
  link("out", root_.path("outside"));
  Fd level = open_file(volume_, O_RDONLY).value();
  for (int count = 0; count < 1000; ++count) {
    root_.write(fmt::format("volume/dir/{}", count), "");
    ASSERT_EQ(::mkdirat(level.get(), "deeper", 0700), 0);
    level = Fd(::openat(level.get(), "deeper", O_RDONLY | O_CLOEXEC));
  }
  ASSERT_TRUE(test::succeeded(remove_tree(volume_)));
  EXPECT_FALSE(path_exists(volume_));
  EXPECT_EQ(read_file(root_.path("outside/file")), "outside");
}

TEST(SubPathExpr, NeedsItsVariablesAndStaysRelative) {
  const StringMap known{{"POD", "web"}, {"EMPTY", ""}, {"UP", "a/../.."}, {"ROOT", "/etc"}};
  const auto expand = [&](const char* text) {
    return sub_path_of({.sub_path = text, .expand_sub_path = true}, known);
  };
  EXPECT_EQ(expand("logs/$(POD)/$$(NONE)$"), "logs/web/$(NONE)$");
  EXPECT_EQ(sub_path_of({.sub_path = "$(POD)"}, known), "$(POD)");
  EXPECT_TRUE(test::failed_with(expand("a/$(NONE)"), "missing value for NONE"));
  EXPECT_TRUE(test::failed_with(expand("$(EMPTY)"), "missing value for EMPTY"));
  EXPECT_TRUE(test::failed_with(expand("$(UP)"), "relative"));
  EXPECT_TRUE(test::failed_with(expand("$(ROOT)"), "relative"));
}

TEST(MemoryVolume, IsNoLargerThanThePodOrTheNode) {
  const auto size = [](const std::string& containers, std::optional<Bytes> limit) {
    const PodContext context{
        .pod = std::make_shared<const kube::Pod>(sample::pod("\"containers\": " + containers)),
        .node_capacity = {Millicpu(1000), mebibytes(1000)}};
    return tmpfs_size(context, {true, limit});
  };
  const std::string limited = R"([{"resources": {"limits": {"memory": "32Mi"}}}])";
  EXPECT_EQ(size(limited, mebibytes(8)), mebibytes(8));
  EXPECT_EQ(size(limited, mebibytes(64)), mebibytes(32));
  EXPECT_EQ(size("[{}, {}]", std::nullopt), mebibytes(1000));
}

// The volumes of a pod under Mesos, with an API server that answers as the test says.
class ProjectedVolumes : public testing::Test {
 protected:
  // The pod has `source` as its first volume, and a token as its second.
  Result<> provide(const std::string& source, bool first_time) {
    const PodContext context{std::make_shared<const kube::Pod>(sample::pod(
        R"("serviceAccountName": "default",
           "containers": [{"volumeMounts": [{"name": "v"}, {"name": "t"}]}],
           "volumes": [{"name": "v", )" +
        source + R"(},
             {"name": "t", "projected": {"sources": [{"serviceAccountToken": {"path": "t"}}]}}])"))};
    return run_until_done(loop_, first_time ? volumes_.set_up(context) : volumes_.refresh(context));
  }
  Result<std::string> token() const {
    return read_file(instance_.memory_dir() + "/u1/volumes/t/t");
  }

  http::Reply answer(const http::ServerRequest& request) {
    if (request.path.ends_with("/services")) return {404};
    if (early_refusals_-- > 0) return {403};
    ++requests_[base_name(request.path)];
    if (request.method != "POST") return object_;
    // With no lifetime, it is due again at once.
    return {201,
            fmt::format(R"({{"spec": {{"expirationSeconds": 0}}, "status": {{"token": "{}"}}}})",
                        ++tokens_)};
  }

  test::TempDir root_;
  Instance instance_{"i", root_.path("disk"), root_.path("memory"), "mesos"};
  Loop loop_;
  http::Reply object_{200, "{}"};
  int early_refusals_ = 0;
  int tokens_ = 0;
  std::map<std::string, int> requests_;  // By the last name in the path.
  std::unique_ptr<http::Server> server_ =
      http::Server::listen(loop_, "127.0.0.1", 0, [this](const auto& request) {
        return answer(request);
      }).value();
  kube::Client client_{loop_, {.server = fmt::format("http://127.0.0.1:{}", server_->port())}};
  ApiInputs api_{client_, instance_.memory_dir(), {}};
  VolumeManager manager_{{loop_, instance_}, root_.path("kubelet"), {}};
  PodVolumes volumes_{loop_, instance_, "", kube::Uid("u1"), manager_, &api_};
};

TEST_F(ProjectedVolumes, ATokenIsRenewedAlthoughAnotherVolumeHasLostItsSource) {
  const std::string source = R"("configMap": {"name": "files"})";
  ASSERT_TRUE(test::succeeded(provide(source, true)));
  object_ = {404};
  EXPECT_TRUE(test::failed_with(provide(source, false), "configmap \"files\" not found"));
  EXPECT_EQ(token(), "2");
}

TEST_F(ProjectedVolumes, WaitForTheApiServerToLearnOfTheBinding) {
  early_refusals_ = 2;
  EXPECT_TRUE(test::succeeded(provide(R"("downwardAPI": {})", true)));
  EXPECT_EQ(token(), "1");
}

TEST_F(ProjectedVolumes, TinySecretFilesCountAsTheMemoryThatTheyTake) {
  StringMap keys;
  for (int key = 0; key < 1000; ++key) keys[std::to_string(key)] = "eA==";
  object_.body = Json().set("data", keys).dump();
  EXPECT_TRUE(test::failed_with(provide(R"("secret": {"secretName": "s"})", true), "3Mi"));
}

TEST_F(ProjectedVolumes, ReadAnObjectOnceAndLetTheLastSourceOfAPathWin) {
  object_.body = R"({"data": {"1": "first", "2": "second", "3": "third"}})";
  ASSERT_TRUE(test::succeeded(provide(R"("projected": {"sources": [
      {"configMap": {"name": "a", "items": [{"key": "1", "path": "x"}]}},
      {"configMap": {"name": "b", "items": [{"key": "2", "path": "x"}, {"key": "2", "path": "y"}]}},
      {"configMap": {"name": "a", "items": [{"key": "3", "path": "y"}]}}]})",
                                      true)));
  EXPECT_EQ(requests_["a"], 1);
  EXPECT_EQ(read_file(instance_.disk_dir() + "/u1/volumes/v/x"), "second");
  EXPECT_EQ(read_file(instance_.disk_dir() + "/u1/volumes/v/y"), "third");
}

TEST_F(ProjectedVolumes, VariablesAskOnceForAnObjectThatIsMissing) {
  object_ = {404};
  const std::vector<kube::ConfigRef> refs(3, {kube::ConfigRef::Kind::kConfigMap, "absent"});
  EXPECT_TRUE(test::succeeded(run_until_done(loop_, api_.fetch("ns", refs))));
  EXPECT_EQ(requests_["absent"], 1);
}

TEST_F(ProjectedVolumes, AClaimOrItsVolumeWithAnImpossibleNameIsNotAskedFor) {
  const std::string name(254, 'a');
  const auto claim = [&](const std::string& claim_name) {
    return provide(R"("persistentVolumeClaim": {"claimName": ")" + claim_name + "\"}", true);
  };
  EXPECT_TRUE(test::failed_with(claim(name), "no object can have"));
  object_.body = R"({"status": {"phase": "Bound"},
      "spec": {"volumeName": ")" +
                 name + "\"}}";
  EXPECT_TRUE(test::failed_with(claim("claim"), "no object can have"));
  EXPECT_EQ(requests_[name], 0);
}

TEST(TokenFile, IsPrivateWhereThePodSaysToWhom) {
  const auto contents = [](const std::string& security, const std::string& second) {
    const kube::Pod pod = sample::pod(
        fmt::format(R"("securityContext": {}, "containers": [{{}}, {{"securityContext": {}}}])",
                    security, second));
    const FileContents file = token_contents(pod.spec, "", 0644);
    return fmt::format("{:o} {}", file.mode, file.owner.value_or(-1));
  };
  EXPECT_EQ(contents("{}", "{}"), "644 -1");
  EXPECT_EQ(contents(R"({"runAsUser": 7})", "{}"), "600 7");
  EXPECT_EQ(contents(R"({"runAsUser": 7})", R"({"runAsUser": 8})"), "644 -1");
  EXPECT_EQ(contents(R"({"fsGroup": 9})", R"({"runAsUser": 8})"), "600 -1");
}

TEST(MessageFile, GivesItsEndAndIsKeptForTwoAttempts) {
  const test::TempDir root;
  for (const int attempt : {0, 1, 2}) {
    const std::string path = make_message_file(root.path(), "a", attempt).value();
    ASSERT_TRUE(test::succeeded(replace_file(path, "lost" + std::string(4096, 'x'))));
  }
  EXPECT_EQ(read_message_file(root.path(), "a", 0), "");
  EXPECT_EQ(read_message_file(root.path(), "a", 1), std::string(4096, 'x'));

  const std::string path = make_message_file(root.path(), "b", 0).value();
  ::unlink(path.c_str());
  ASSERT_EQ(::symlink(root.write("secret", "text").c_str(), path.c_str()), 0);
  EXPECT_EQ(read_message_file(root.path(), "b", 0), "");
}

TEST(Seccomp, ConfinesOnlyWhenAskedAndNeverFallsBack) {
  using Type = kube::SecurityProfile::Type;
  const test::TempDir root;
  EXPECT_EQ(seccomp_profile({}, false, ""), "unconfined");
  EXPECT_EQ(seccomp_profile({}, true, ""), "");
  EXPECT_EQ(seccomp_profile({Type::kUnconfined}, true, ""), "unconfined");
  EXPECT_EQ(seccomp_profile({Type::kRuntimeDefault}, false, ""), "");
  root.write("profiles/empty", "{}");
  root.write("good", R"({"defaultAction": "SCMP_ACT_LOG"})");
  EXPECT_EQ(seccomp_profile({Type::kLocalhost, "good"}, false, root.path()),
            R"({"defaultAction":"SCMP_ACT_LOG"})");
  for (const char* name : {"empty", "absent", "../good"}) {
    EXPECT_TRUE(test::failed_with(
        seccomp_profile({Type::kLocalhost, name}, false, root.path("profiles")), name));
  }
}

TEST(Sysctls, MustBeSafeAndInThePodsOwnNamespace) {
  const auto check = [](const std::string& name, const std::string& more = "") {
    return check_sysctls(
        sample::pod(more + R"("securityContext": {"sysctls": [{"name": ")" + name + "\"}]}").spec);
  };
  EXPECT_TRUE(test::succeeded(check("net/ipv4/tcp_syncookies", R"("hostIPC": true,)")));
  EXPECT_TRUE(test::failed_with(check("net.core.somaxconn"), "not allowlisted"));
  EXPECT_TRUE(test::failed_with(check("net.ipv4.tcp_rmem", R"("hostNetwork": true,)"), "host net"));
  EXPECT_TRUE(
      test::failed_with(check("kernel.shm_rmid_forced", R"("hostIPC": true,)"), "host ipc"));
}

TEST(Hostname, IsTheFullNameOnlyIfThatFits) {
  const kube::Pod pod = sample::pod(R"("setHostnameAsFQDN": true, "subdomain": "sub")");
  EXPECT_EQ(kernel_hostname(pod, "cluster.local"), "web.sub.ns.svc.cluster.local");
  EXPECT_TRUE(test::failed_with(kernel_hostname(pod, std::string(50, 'x')), "65 characters"));
  EXPECT_EQ(kernel_hostname(sample::pod(R"("setHostnameAsFQDN": true)"), "cluster.local"), "web");
}

}  // namespace
}  // namespace minion::executor
