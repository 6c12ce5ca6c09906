#include "common/http/credential.h"

#include <gmock/gmock.h>

#include "common/http/x509.h"
#include "support/results.h"

namespace minion::http {
namespace {

using testing::ElementsAre;
using testing::IsEmpty;

constexpr Duration kDay = 24h;

WallTime new_year() {
  return from_unix_time(1'798'761'600);  // 2027
}

Credential lasting(Duration life, Duration left) {
  return {"client-certificate", "/a", new_year() + left - life, new_year() + left};
}

TEST(Credentials, AreNearTheirEndForAMonthUnlessTheyAreShortLived) {
  for (const auto& [life, left, near] : std::vector<std::tuple<Duration, Duration, bool>>{
           {365 * kDay, 31 * kDay, false},
           {365 * kDay, 30 * kDay, true},
           {90 * kDay, 30 * kDay, true},
           {365 * kDay, -kDay, true},
           // A node's certificate is renewed with 40% left at the latest, and a pod's token with
           // 20%.
           {7 * kDay, 67h, false},
           {7 * kDay, kDay, true},
           {1h, 11min, false},
           {1h, 9min, true},
       }) {
    EXPECT_EQ(lasting(life, left).is_near_its_end(new_year()), near)
        << format_duration(life) << " " << format_duration(left);
  }
}

TEST(Credentials, SayWhenTheyEnd) {
  Credential for_mesos = lasting(365 * kDay, 5h);
  for_mesos.kind = "mesos-client-certificate";
  EXPECT_THAT(
      expiry_problems({lasting(365 * kDay, 12 * kDay), lasting(365 * kDay, 100 * kDay),
                       lasting(365 * kDay, -kDay), for_mesos},
                      new_year()),
      ElementsAre(
          "the client certificate in /a expires at 2027-01-13T00:00:00Z, in 12 days; renew it",
          "the client certificate in /a expired at 2026-12-31T00:00:00Z; renew it",
          "the mesos client certificate in /a expires at 2027-01-01T05:00:00Z, in 5 hours; renew "
          "it, and restart"));
}

TEST(Credentials, ATokenHasAnEndOnlyIfItsClaimsSaySo) {
  Credentials all;
  // {"iat":1798761600,"exp":1798765200,"sub":"???>>"}
  add_token(all, "token", "/a",
            "e30.eyJpYXQiOjE3OTg3NjE2MDAsImV4cCI6MTc5ODc2NTIwMCwic3ViIjoiPz8_Pj4ifQ.c2ln");
  for (const char* other : {"", "opaque", "a.b.c", "e30.e30.c2ln", ".."})
    add_token(all, "token", "/b", other);
  EXPECT_THAT(all, ElementsAre(Credential{"token", "/a", new_year(), new_year() + 1h}));
}

TEST(Credentials, AreReadFromCertificatesAndSurviveJson) {
  const std::string pem = make_self_signed({"a"}).value().certificate_pem;
  Credentials all = credentials_in({.ca_pem = pem, .certificate_pem = pem}, "/a", "mesos-");
  ASSERT_EQ(all.size(), 2);
  EXPECT_EQ(all[0].kind, "mesos-client-certificate");
  EXPECT_EQ(all[1].expiry, expiry_of(pem));
  all.push_back({"never", "/b", new_year(), from_unix_time(INT64_MAX)});
  EXPECT_EQ(decode_credentials(encode_credentials(all)), all);
  EXPECT_THAT(expiry_problems(all, WallClock::now()), IsEmpty());
  EXPECT_THAT(credentials_in({.ca_pem = "garbage"}, "/a"), IsEmpty());
}

}  // namespace
}  // namespace minion::http
