#include "executor/runtime/saved_logs.h"

#include "common/base/files.h"
#include "support/results.h"
#include "support/temp_dir.h"

namespace minion::executor {
namespace {

class OneLog final : public Streams {
 public:
  using Opened = Task<Result<std::unique_ptr<LogReader>>>;
  using Started = Task<Result<std::unique_ptr<Process>>>;

  Opened logs(ContainerId id, LogQuery /*query*/, bool /*tty*/) override { return whole_log(id); }
  Opened whole_log(ContainerId /*id*/) override { co_return std::make_unique<Reader>(*this); }
  Started exec(ContainerId id, std::vector<std::string> /*command*/, StdioOptions stdio) override {
    return attach(id, stdio);
  }
  Started attach(ContainerId /*id*/, StdioOptions /*stdio*/) override { co_return fail("no"); }

  std::string text;
  bool breaks_off = false;

 private:
  class Reader final : public LogReader {
   public:
    explicit Reader(const OneLog& source) : unread_(source.text), breaks_off_(source.breaks_off) {}
    Task<Result<std::string>> read() override {
      if (unread_.empty() && breaks_off_) co_return fail("it broke off");
      const std::string piece(unread_.substr(0, 5000));
      unread_.remove_prefix(piece.size());
      co_return piece;
    }

   private:
    std::string_view unread_;
    bool breaks_off_;
  };
};

class SavedLogs : public testing::Test {
 protected:
  static std::string at(int second) { return fmt::format("2026-01-02T03:04:{:02}.5Z ", second); }

  Result<> save(const std::string& text, int attempt = 0) {
    runtime_.text = text;
    return run_until_done(
        loop_, save_log(loop_, runtime_, pod_.path(), ContainerId(fmt::format("c{}", attempt)),
                        {.name = "main", .attempt = attempt}));
  }

  std::string show(const LogQuery& query = {}, bool previous = false) {
    const auto path = find_latest_saved_log(pod_.path(), "main", previous);
    if (!path) return "none";
    const auto log = run_until_done(loop_, open_saved_log(loop_, *path, query)).value();
    for (std::string text;;) {
      const std::string more = run_until_done(loop_, log->read()).value();
      if (more.empty()) return text;
      text += more;
    }
  }

  Loop loop_;
  test::TempDir pod_;
  OneLog runtime_;
};

TEST_F(SavedLogs, AnswerTheQueriesOfKubectl) {
  const std::string text = at(1) + "one 1\n" + at(2) + "\n" + at(3) + "three";
  ASSERT_TRUE(test::succeeded(save(text)));
  const auto second = parse_time("2026-01-02T03:04:02Z");
  EXPECT_EQ(show(), "one 1\n\nthree");
  EXPECT_EQ(show({.follow = true, .timestamps = true}), text);
  EXPECT_EQ(show({.tail = 0}), "");
  EXPECT_EQ(show({.tail = 1}), "three");
  EXPECT_EQ(show({.tail = 2}), "\nthree");
  EXPECT_EQ(show({.tail = 9}), show());
  EXPECT_EQ(show({.since = second}), "\nthree");
  EXPECT_EQ(show({.tail = 1, .since = second}), "three");
}

TEST_F(SavedLogs, HaveLinesOfAnyLengthAndNumber) {
  const std::string long_line = std::string(200'000, 'x') + "\n";
  std::string text = at(1) + long_line;
  std::string short_lines;
  for (int i = 0; i < 10'000; ++i) {
    text += fmt::format("{}{}\n", at(2), i);
    short_lines += fmt::format("{}\n", i);
  }
  ASSERT_TRUE(test::succeeded(save(text)));
  EXPECT_TRUE(show() == long_line + short_lines);
  EXPECT_TRUE(show({.tail = 10'000}) == short_lines);
  EXPECT_TRUE(show({.since = parse_time("2026-01-02T03:04:02Z")}) == short_lines);
}

TEST_F(SavedLogs, AreKeptForTwoAttempts) {
  for (const int attempt : {10, 8, 9}) {
    ASSERT_TRUE(test::succeeded(save(at(1) + std::to_string(attempt), attempt)));
  }
  EXPECT_EQ(show(), "10");
  EXPECT_EQ(show({}, true), "9");
  EXPECT_TRUE(find_saved_log(pod_.path(), "main", ContainerId("c9")));
  EXPECT_FALSE(find_saved_log(pod_.path(), "main", ContainerId("c8")));
}

TEST_F(SavedLogs, AreWholeOrMissing) {
  runtime_.breaks_off = true;
  EXPECT_TRUE(test::failed_with(save(std::string(100'000, 'x')), "broke off"));
  EXPECT_EQ(list_directory(pod_.path("logs/main")), std::vector<std::string>());
}

TEST_F(SavedLogs, DoNotBringADeletedPodsDirectoryBack) {
  ASSERT_TRUE(test::succeeded(remove_tree(pod_.path())));
  EXPECT_TRUE(test::succeeded(save("text")));
  EXPECT_FALSE(path_exists(pod_.path()));
}

TEST_F(SavedLogs, AreNotLookedForOutsideTheirDirectory) {
  ASSERT_TRUE(test::succeeded(save("text")));
  pod_.write("volumes/v/data", "");
  EXPECT_FALSE(find_latest_saved_log(pod_.path(), "../volumes/v", false));
}

}  // namespace
}  // namespace minion::executor
