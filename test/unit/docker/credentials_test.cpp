#include "common/base/encoding.h"
#include "common/base/json.h"
#include "executor/runtime/registry_credentials.h"
#include "support/results.h"

namespace minion::executor::docker::api {
namespace {

TEST(Credentials, AreReadInBothFormats) {
  for (const char* text : {R"({"auths": {"r.test": {"auth": "bWU6YTpi"}, "helped.test": {}}})",
                           R"({"r.test": {"username": "me", "password": "a:b"}})"}) {
    const std::vector<RegistryCredential> all = parse_credentials(text).value();
    ASSERT_EQ(all.size(), 1);
    EXPECT_EQ(all[0].server + " " + all[0].username + " " + all[0].password, "r.test me a:b");
  }
  EXPECT_TRUE(parse_credentials(R"({"credsStore": "pass"})").value().empty());
}

TEST(Credentials, ThatAreBrokenAreNotQuoted) {
  EXPECT_EQ(parse_credentials(R"({"auths": {"r.test": {"auth": "hunter2"}}})").error().message,
            "the \"auth\" of r.test is not USER:PASSWORD in base64");
  EXPECT_EQ(parse_credentials("hunter2").error().message, "it is not a JSON object");
}

TEST(Credentials, GoOnlyToTheirRegistry) {
  struct Case {
    const char* server;
    const char* image;
    bool matches;
  };
  for (const auto& [server, image, matches] : {
           Case{"https://index.docker.io/v1/", "busybox:1", true},
           {"https://index.docker.io/v1/", "docker.io/team/app", true},
           {"docker.io/library", "busybox", true},
           {"docker.io", "r.test/app", false},
           {"docker.io", "localhost/app", false},
           {"r.test", "r.test:1", false},
           {"http://r.test/v2/", "r.test/app@sha256:ab", true},
           {"r.test", "r.test.evil.test/app", false},
           {"r.test", "r.test:5000/app", false},
           {"r.test:5000/team", "r.test:5000/team/app", true},
           {"r.test/team", "r.test/other/app", false},
           {"*.r.test", "eu.r.test/app", true},
           {"*.r.test", "a.eu.r.test/app", false},
           {"[::1]:5000", "[::1]:5000/app", true},
           {"", "busybox", false},
       }) {
    EXPECT_EQ(credentials_for(image, {{server}}).size(), matches ? 1 : 0) << server << " " << image;
  }
  const auto ranked = credentials_for("a.test/team/app", {{"*.test"}, {"a.test"}, {"a.test/team"}});
  EXPECT_EQ(ranked.at(0).server + " " + ranked.at(2).server, "a.test/team *.test");
}

TEST(Credentials, AreTakenOutOfARegistrysWords) {
  const RegistryCredential login{"r.test", "me", "hunter2"};
  EXPECT_EQ(without_secrets("hunter2, Basic " + base64_encode("me:hunter2") + " hunter2", login),
            "***, Basic *** ***");
}

}  // namespace
}  // namespace minion::executor::docker::api
