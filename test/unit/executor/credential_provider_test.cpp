#include "executor/images/credential_provider.h"

#include <sys/stat.h>

#include "support/results.h"
#include "support/temp_dir.h"

namespace minion::executor::images {
namespace {

using test::failed_with;

constexpr std::string_view kProviderFile = R"(apiVersion: kubelet.config.k8s.io/v1
kind: CredentialProviderConfig
providers:
- name: cloud
  matchImages: ["*.example", "r.example:5000/team"]
  defaultCacheDuration: 12h
  apiVersion: credentialprovider.kubelet.k8s.io/v1
  args: [get, 1.10]
  env: [{name: SECRET, value: 0123}]
)";

std::string provider_file_with(std::string_view old, std::string_view replacement) {
  std::string text(kProviderFile);
  return text.replace(text.find(old), old.size(), replacement);
}

class Providers : public testing::Test {
 protected:
  // Its clock can be set forward, and its timers can be made to run out sooner.
  struct HurriedLoop : Loop {
    struct HurriedAlarm : Alarm {
      void set(TimePoint deadline, Callback callback) override {
        real->set(Clock::now() + (deadline - Clock::now()) / speed, std::move(callback));
      }
      void cancel() override { real->cancel(); }
      std::unique_ptr<Alarm> real;
      int speed = 1;
    };
    std::unique_ptr<Alarm> make_alarm() override {
      auto alarm = std::make_unique<HurriedAlarm>();
      alarm->real = Loop::make_alarm();
      alarm->speed = speed;
      return alarm;
    }
    TimePoint now() const override { return Loop::now() + skipped; }
    int speed = 1;
    Duration skipped{};
  };

  Providers() { install("true"); }

  void install(const std::string& script) {
    chmod(directory_.write("bin/cloud", "#!/bin/sh\necho >>$0.log\n" + script).c_str(), 0755);
  }
  void answer_with(std::string_view fields) {
    install(fmt::format(R"(echo '{{"kind": "CredentialProviderResponse", "apiVersion":
        "credentialprovider.kubelet.k8s.io/v1", {}}}')",
                        fields));
  }
  Result<std::vector<ProviderConfig>> read(const std::string& path) const {
    return read_provider_config(path, directory_.path("bin"));
  }
  Result<std::vector<ProviderConfig>> read_text(std::string_view text) const {
    return read(directory_.write("config.yaml", text));
  }
  CredentialProvider make() {
    return {loop_, nullptr, read_text(kProviderFile).value().at(0), directory_.path("bin")};
  }
  Result<ProvidedLogins> ask(CredentialProvider& provider, const std::string& repository) {
    return run_until_done(loop_, provider.provide(pod_, repository));
  }
  std::size_t runs() const {
    return read_file(directory_.path("bin/cloud.log")).value_or("").size();
  }

  HurriedLoop loop_;
  test::TempDir directory_;
  kube::Pod pod_;
};

TEST_F(Providers, TheConfigurationIsReadAsItWasWritten) {
  const ProviderConfig config = read_text(kProviderFile).value().at(0);
  EXPECT_EQ(config.args, (std::vector<std::string>{"get", "1.10"}));
  EXPECT_EQ(config.variables, std::vector<std::string>{"SECRET=0123"});
  EXPECT_EQ(config.default_cache_duration, 12h);
  const CredentialProvider provider = make();
  EXPECT_TRUE(provider.serves("a.example/x") && provider.serves("r.example:5000/team/x"));
  EXPECT_FALSE(provider.serves("a.b.example/x") || provider.serves("r.example:5000/other"));
}

TEST_F(Providers, AFaultInTheConfigurationIsNamedWithItsLine) {
  const std::string token = "tokenAttributes: {serviceAccountTokenAudience: a, ";
  for (const auto& [old, replacement, message] : std::vector<std::array<std::string, 3>>{
           {"matchImages", "matchImage", "line 5: providers[0].matchImage is not a field (did"},
           {"CredentialProviderConfig", "Pod", "line 2: kind is \"Pod\", and must be Cred"},
           {"name: cloud", "name: ../sh", "line 4: providers[0].name must be a program's name"},
           {"name: cloud", "name: other", "bin/other is missing, or is not executable"},
           {"*.example", "https://a.example", "matchImages[0] is \"https://a.example\", and must"},
           {":5000", ":*", "line 5: providers[0].matchImages[1] is"},
           {"12h", "12", "line 6: providers[0].defaultCacheDuration is \"12\""},
           {"12h", "-1h", "must be a duration"},
           {"defaultCacheDuration: 12h", "", "defaultCacheDuration is missing"},
           {"[get, 1.10]", "get", "line 8: providers[0].args must be a list"},
           {"0123", "[a]", "env[0].value must be text"},
           {"args: [get, 1.10]", token + "cacheType: Token}", "requireServiceAccount is missing"},
           {"args: [get, 1.10]",
            token + "cacheType: Token, requireServiceAccount: false, "
                    "requiredServiceAccountAnnotationKeys: [a]}",
            "needs requireServiceAccount to be true"}}) {
    EXPECT_TRUE(failed_with(read_text(provider_file_with(old, replacement)), message));
  }
  EXPECT_TRUE(failed_with(read_text(""), "the file must be a mapping"));
  EXPECT_TRUE(failed_with(read_provider_config("a", ""), "needs --image-credential-provider-bin"));
}

TEST_F(Providers, ADirectorysFilesAreJoinedInOrder) {
  directory_.write("d/notes.txt", "[");
  EXPECT_TRUE(failed_with(read(directory_.path("d")), "has no .json, .yaml or .yml file"));
  chmod(directory_.write("bin/first", "").c_str(), 0755);
  directory_.write("d/2.yaml", kProviderFile);
  directory_.write("d/1.yml", provider_file_with("cloud", "first"));
  const auto both = read(directory_.path("d")).value();
  EXPECT_EQ(both.at(0).name + both.at(1).name, "firstcloud");
  directory_.write("d/3.json", kProviderFile);
  EXPECT_TRUE(failed_with(read(directory_.path("d")), "3.json: there is already a provider named"));
}

TEST_F(Providers, AnAnswerIsKeptForWhatItsKeyCovers) {
  for (const auto& [fields, expected] : std::vector<std::pair<std::string, std::size_t>>{
           {R"("cacheKeyType": "Image", "cacheDuration": "0s")", 4},
           {R"("cacheKeyType": "Image")", 3},
           {R"("cacheKeyType": "Registry")", 2},
           {R"("cacheKeyType": "Global", "cacheDuration": "1000000h")", 1}}) {
    answer_with(fields + R"(, "auth": {"a.example": {"username": "u", "password": "p"}})");
    CredentialProvider provider = make();
    const std::size_t before = runs();
    for (const char* image : {"a.example/x", "a.example/x", "a.example/y"}) {
      EXPECT_EQ(ask(provider, image).value().credentials.at(0).password, "p");
    }
    EXPECT_TRUE(ask(provider, "b.example/x").value().credentials.empty());
    EXPECT_EQ(runs() - before, expected) << fields;
  }
}

TEST_F(Providers, AnAnswerExpires) {
  answer_with(R"("cacheKeyType": "Global")");
  CredentialProvider provider = make();
  for (const Duration age : {0h, 11h, 13h}) {
    loop_.skipped = age;
    EXPECT_TRUE(test::succeeded(ask(provider, "a.example/x")));
    EXPECT_EQ(runs(), age > 12h ? 2U : 1U);
  }
}

TEST_F(Providers, AWrongAnswerIsNotQuoted) {
  CredentialProvider provider = make();
  for (const auto& [fields, message] : std::vector<std::pair<std::string, std::string>>{
           {"hunter2", "not a JSON object"},
           {R"("cacheKeyType": "hunter2")", "cacheKeyType"},
           {R"("cacheKeyType": "Image", "cacheDuration": "hunter2")", "cacheDuration"},
           {R"("cacheKeyType": "Image", "auth": {"a.example": "hunter2"})", "its auth"},
           {R"("cacheKeyType": "Image", "auth": {"a.example": {"pass": "hunter2"}})",
            "its auth"}}) {
    answer_with(fields);
    const auto provided = ask(provider, "a.example/x");
    ASSERT_TRUE(failed_with(provided, message));
    EXPECT_FALSE(test::contains(provided.error().message, "hunter2"));
  }
}

TEST_F(Providers, OneThatHangsRunsOutOfTime) {
  install("exec sleep 600");
  CredentialProvider provider = make();
  loop_.speed = 1000;
  EXPECT_TRUE(failed_with(ask(provider, "a.example/x"), "did not answer within 1m"));
}

}  // namespace
}  // namespace minion::executor::images
