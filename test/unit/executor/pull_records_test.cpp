#include "executor/images/pull_records.h"

#include "support/results.h"
#include "support/temp_dir.h"

namespace minion::executor::images {
namespace {

constexpr const char* kPrivateRepository = "r.example/team/app";

TEST(ImageAccess, EachRepositoryHasItsOwnLoginsAndAnIdTakesAny) {
  ImageAccess access("id");
  EXPECT_FALSE(access.allows("a", {"x"}));
  access.grant("a", {"x", "y"});
  access.grant("b", {"z"});
  EXPECT_TRUE(access.allows("a", {"w", "y"}) && access.allows("other", {"z"}));
  EXPECT_FALSE(access.allows("a", {"z"}) || access.allows("a", {}) || access.allows("other", {}));
  access.grant("b", {});
  access.grant("b", {"z"});
  EXPECT_TRUE(access.allows("b", {}) && access.allows("other", {}));
  EXPECT_FALSE(access.allows("a", {}));
}

TEST(ImageAccess, ItIsBoundedAndHoldsNoLogin) {
  ImageAccess access("id");
  for (int number = 0; number < 1000; ++number) {
    access.grant("a", {fmt::format("login-{}", number)});
    access.grant(std::to_string(number), {"x"});
  }
  EXPECT_TRUE(access.allows("a", {"login-999"}));
  EXPECT_FALSE(access.allows("a", {"login-0"}));
  const std::string stored = access.encode().dump();
  EXPECT_LT(stored.size(), 16'000U);
  EXPECT_EQ(stored.find("login"), std::string::npos);
  EXPECT_NE(proof_of_login({"s", "ab", "c"}), proof_of_login({"s", "a", "bc"}));
}

class Pulls : public testing::Test, public Images {
 protected:
  struct LaterLoop : Loop {
    WallTime wall_time() const override { return Loop::wall_time() + skipped; }
    Duration skipped{};
  };

  Task<Result<std::optional<Image>>> find(std::string /*name*/) override { co_return fail("no"); }
  Task<Result<>> pull(std::string /*name*/, RegistryCredential /*login*/) override {
    co_return fail("no");
  }
  Task<Result<std::vector<StoredImage>>> list() override { co_return stored_; }
  Task<Result<std::set<std::string>>> ids_in_use() override { co_return fail("no"); }
  Task<Result<>> remove(StoredImage /*image*/) override { co_return fail("no"); }

  PullRecords::Intent begin() {
    return run_until_done(loop_, records_.begin_pull(kPrivateRepository, stored_)).value();
  }
  void arrive(const std::string& id) {
    stored_.push_back({id, {fmt::format("{}@sha256:{}", kPrivateRepository, id)}});
  }
  void note(const std::string& id, const Proofs& proofs, const std::vector<StoredImage>& before) {
    EXPECT_TRUE(test::succeeded(
        run_until_done(loop_, records_.note_pull(id, kPrivateRepository, proofs, before))));
  }
  void tidy_after(Duration time) {
    loop_.skipped += time;
    EXPECT_TRUE(test::succeeded(run_until_done(loop_, records_.tidy())));
  }
  bool allows(const std::string& id, const Proofs& proofs = {},
              const std::string& repository = kPrivateRepository) {
    const auto access = run_until_done(loop_, records_.access_to(id)).value();
    return !access || access->allows(repository, proofs);
  }
  std::vector<std::string> files_in(const std::string& name) const {
    return list_directory(host_.path("pulls/" + name)).value();
  }

  LaterLoop loop_;
  test::TempDir host_;
  std::vector<StoredImage> stored_{{"preloaded", {"base:1"}}};
  PullRecords records_{loop_, *this, host_.path()};
};

TEST_F(Pulls, AnImageIsNeverOpenBetweenItsArrivalAndItsRecord) {
  const auto before = stored_;
  const auto intent = begin();
  stored_.push_back({"new"});
  EXPECT_FALSE(allows("new"));
  stored_.pop_back();
  arrive("new");
  arrive("displaced");
  stored_.push_back({"loaded", {fmt::format("{}:2", kPrivateRepository)}});
  EXPECT_FALSE(allows("new", {"login"}));
  EXPECT_TRUE(allows("preloaded") && allows("loaded"));

  note("new", {"login"}, before);
  ASSERT_TRUE(test::succeeded(run_until_done(loop_, records_.end_pull(intent))));
  EXPECT_TRUE(files_in("intents").empty());
  EXPECT_TRUE(allows("new", {"login"}) && allows("loaded"));
  EXPECT_FALSE(allows("new") || allows("displaced"));
}

TEST_F(Pulls, AnotherPullsImageIsNotTakenForPreloaded) {
  const auto first = begin();
  arrive("new");
  const auto second = begin();
  note("new", {"second"}, stored_);
  EXPECT_FALSE(allows("new"));
}

TEST_F(Pulls, APreloadedImageStaysOpenUnderItsOwnName) {
  const auto intent = begin();
  note("preloaded", {"login"}, stored_);
  EXPECT_TRUE(allows("preloaded", {}, "docker.io/library/base"));
  EXPECT_FALSE(allows("preloaded"));
}

TEST_F(Pulls, AnAbandonedPullIsSettledOnlyWhenItCannotFinishAnyMore) {
  auto intent = begin();
  tidy_after(1h);
  intent.reset();
  tidy_after(5min);
  arrive("late");
  EXPECT_FALSE(allows("late"));
  tidy_after(15min);
  EXPECT_TRUE(files_in("intents").empty());
  EXPECT_FALSE(allows("late"));
  arrive("the operator's");
  EXPECT_TRUE(allows("the operator's"));
}

TEST_F(Pulls, AnImageThatGoesAndComesBackDuringAPullStaysPrivate) {
  const auto before = stored_;
  arrive("new");
  note("new", {"login"}, before);
  const auto intent = begin();
  stored_ = before;
  tidy_after(5min);
  arrive("new");
  EXPECT_FALSE(allows("new"));
}

TEST_F(Pulls, ARecordLastsAsLongAsItsImageAndAllowsNobodyIfItIsDamaged) {
  const auto before = stored_;
  arrive("new");
  note("new", {}, before);
  tidy_after(1h);
  EXPECT_TRUE(allows("new"));
  host_.write("pulls/images/" + files_in("images").at(0), "");
  EXPECT_FALSE(allows("new"));
  note("new", {"login"}, stored_);
  EXPECT_TRUE(allows("new", {"login"}));
  stored_ = before;
  tidy_after(1h);
  EXPECT_TRUE(files_in("images").empty());
}

}  // namespace
}  // namespace minion::executor::images
