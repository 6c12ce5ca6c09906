#include "common/kube/reason.h"

#include <gtest/gtest.h>

#include "common/kube/client.h"

namespace minion::kube {
namespace {

Reason reason_with_cause(int status, const std::string& cause) {
  return decode_reason(status, Json::parse(R"({"details": {"causes": [)" + cause + "]}}").value());
}

TEST(Reason, FollowsTheHttpStatusWhereThereIsNoStatusObject) {
  const std::map<int, Reason> expected{
      {400, Reason::kBadRequest},  {401, Reason::kUnauthorized}, {403, Reason::kForbidden},
      {404, Reason::kNotFound},    {409, Reason::kConflict},     {410, Reason::kGone},
      {415, Reason::kOther},       {422, Reason::kInvalid},      {429, Reason::kTooManyRequests},
      {500, Reason::kServerError}, {503, Reason::kServerError}};
  for (const auto& [status, reason] : expected) EXPECT_EQ(decode_reason(status, {}), reason);
}

TEST(Reason, TellsTwoRefusalsApartByTheirCauses) {
  EXPECT_EQ(reason_with_cause(422, R"({"reason": "FieldValueInvalid", "field": "metadata.uid"})"),
            Reason::kUidChanged);
  EXPECT_EQ(reason_with_cause(422, R"({"reason": "FieldValueInvalid", "field": "status.podIP"})"),
            Reason::kInvalid);
  EXPECT_EQ(reason_with_cause(
                403, R"({"reason": "NamespaceTerminating", "field": "metadata.namespace"})"),
            Reason::kNamespaceTerminating);
}

TEST(Reason, EvenTheFirstIsAnAnswerAndNoFailureOfTheConnection) {
  EXPECT_FALSE(is_transient({"", code_of(Reason::kOther)}));
  EXPECT_TRUE(is_connection_failure({"no answer"}));
}

TEST(Reason, IsNeverTakenForAnErrnoOfTheSameNumber) {
  const Error refusal{"", code_of(Reason::kUnauthorized)};
  EXPECT_TRUE(refusal.is(Reason::kUnauthorized));
  EXPECT_FALSE(refusal.is_errno(static_cast<int>(Reason::kUnauthorized)));
  EXPECT_EQ((Error{"", errno_code(ENOENT)}).as<Reason>(), std::nullopt);
  EXPECT_EQ(Error().as<Reason>(), std::nullopt);
  const Error first{"", code_of(Reason{})};
  EXPECT_TRUE(first.code);
  EXPECT_EQ(first.as<Reason>(), Reason{});
  EXPECT_EQ((Error{"", errno_code(ENOENT)}).as<std::errc>(), std::errc::no_such_file_or_directory);
}

}  // namespace
}  // namespace minion::kube
