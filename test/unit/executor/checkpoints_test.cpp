#include <sys/stat.h>

#include "common/base/files.h"
#include "executor/pods/config/pod_checkpoints.h"
#include "support/results.h"
#include "support/temp_dir.h"

namespace minion::executor {
namespace {

class CheckpointingPods : public testing::Test {
 protected:
  void show(const std::string& image, const std::string& phase = "Running") {
    const Json object =
        Json::parse(fmt::format(
                        R"({{"metadata": {{"uid": "u1"}}, "status": {{"phase": "{}"}},
            "spec": {{"containers": [{{"name": "a", "image": "{}"}}]}}}})",
                        phase, image))
            .value();
    checkpoints_.note(kube::decode_pod(object), object);
  }

  // The image that the next executor would run.
  std::string inherited() const {
    const std::vector<PodPointer> pods = PodCheckpoints(root_.path()).read_all();
    return pods.empty() ? "none" : pods.at(0)->spec.containers.at(0).image;
  }

  test::TempDir root_;
  const kube::Uid uid_{"u1"};
  PodCheckpoints checkpoints_{root_.path()};
};

TEST_F(CheckpointingPods, KeepsOnlyAPodThatTheNodeRuns) {
  show("i:1");
  EXPECT_EQ(inherited(), "none");
  checkpoints_.begin(uid_);
  EXPECT_EQ(inherited(), "i:1");
  show("i:2");
  EXPECT_EQ(inherited(), "i:2");
  checkpoints_.end(uid_);
  show("i:2");
  EXPECT_EQ(inherited(), "none");
}

TEST_F(CheckpointingPods, ForgetsAPodThatHasFinishedOrGone) {
  show("i:1");
  checkpoints_.begin(uid_);
  show("i:1", "Failed");
  EXPECT_EQ(inherited(), "none");
  show("i:1");
  checkpoints_.begin(uid_);
  checkpoints_.note_gone(uid_);
  EXPECT_EQ(inherited(), "none");
}

TEST_F(CheckpointingPods, LeavesNoOldCopyInPlaceOfOneThatCannotBeSaved) {
  show("i:1");
  checkpoints_.begin(uid_);
  show(std::string(300'000, 'x'));
  EXPECT_EQ(inherited(), "none");

  show("i:1");
  checkpoints_.begin(uid_);
  root_.write("u1/.pod.json.new/in-the-way", "");
  show("i:2");
  EXPECT_EQ(inherited(), "none");
}

TEST_F(CheckpointingPods, AreTheOwnersAlone) {
  show("i:1");
  checkpoints_.begin(uid_);
  struct stat file {};
  ASSERT_EQ(::stat(root_.path("u1/pod.json").c_str(), &file), 0);
  EXPECT_EQ(file.st_mode & 0777U, 0600U);
}

TEST_F(CheckpointingPods, ReadsVersionOneAndNothingThatIsDamagedOrNewer) {
  const std::string good = R"({"version": 1,
      "sha256": "9e3cb8f85df21b3649eed9d3b1be4d63a5561527d3b3f6de22663a8186aef5ca",
      "content": {"metadata": {"uid": "u1"}, "spec": {"nodeName": "n1"}}})";
  root_.write("u1/pod.json", good);
  EXPECT_EQ(checkpoints_.read_all().at(0)->spec.node_name, "n1");

  const auto with = [&](const std::string& part, const std::string& other) {
    return std::string(good).replace(good.find(part), part.size(), other);
  };
  for (const std::string& bad :
       {std::string(), good.substr(0, 100), with("n1", "n2"), with(": 1,", ": 2,")}) {
    root_.write("u1/pod.json", bad);
    EXPECT_TRUE(checkpoints_.read_all().empty()) << bad;
  }
}

}  // namespace
}  // namespace minion::executor
