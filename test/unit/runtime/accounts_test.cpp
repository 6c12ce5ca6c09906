#include "executor/runtime/accounts.h"

#include "support/results.h"

namespace minion::executor {
namespace {

constexpr std::string_view kPasswd = "# users\nroot:x:0:0::/:/bin/sh\napp:x:1000:100::/:/bin/sh";
constexpr std::string_view kGroup =
    "app:x:1000:app\nvideo:x:44:other,app\r\n\n#old:x:45:app\nbroken\napps:x:46:apps\nlast:x:47:"
    "app";

TEST(Accounts, HaveTheGroupsThatListTheUsersWholeName) {
  EXPECT_EQ(find_account("1000", kPasswd, kGroup), (Account{1000, 100, {44, 47}}));
  EXPECT_EQ(find_account("app", kPasswd, kGroup), (Account{1000, 100, {44, 47}}));
  EXPECT_EQ(find_account("app:apps", kPasswd, kGroup), (Account{1000, 46, {44, 47}}));
  EXPECT_EQ(find_account("", kPasswd, kGroup), Account());
}

TEST(Accounts, ANumberNeedNotBeInTheFilesButANameMust) {
  EXPECT_EQ(find_account("2000", kPasswd, "empty:x:5:,\n"), (Account{2000, 0}));
  EXPECT_EQ(find_account(":7", "", ""), (Account{0, 7}));
  EXPECT_TRUE(test::failed_with(find_account("www", kPasswd, kGroup), "no user \"www\""));
  EXPECT_TRUE(test::failed_with(find_account("app:www", kPasswd, kGroup), "no group \"www\""));
}

TEST(Accounts, AreBounded) {
  std::string group;
  for (int id = 0; id <= 1024; ++id) group += fmt::format("g{0}:x:{0}:app\n", id);
  EXPECT_TRUE(test::failed_with(find_account("app", kPasswd, group), "more than 1024 groups"));
}

TEST(Accounts, StrictGroupsLeaveOutTheImages) {
  const Account account{1000, 100, {47, 44}};
  EXPECT_EQ(with_groups(account, {44, 5}, false).groups, (GroupIds{100, 5, 44, 47}));
  EXPECT_EQ(with_groups(account, {100, 5}, true).groups, (GroupIds{5, 100}));
}

}  // namespace
}  // namespace minion::executor
