#include <gmock/gmock.h>

#include "common/base/yaml.h"
#include "scheduler/init/settings_file.h"
#include "scheduler/model/manifests.h"
#include "support/results.h"

namespace minion::scheduler::init {
namespace {

TEST(SettingsFile, KeepsWhatTheOperatorHasWritten) {
  const FlagValues values = {
      {"ha", {"true"}}, {"mesos-master", {"b:5050"}}, {"minion-arg", {"--x", "--y"}}};
  EXPECT_EQ(with_settings("# Ours.\n"
                          "mesos-master: a:5050 # The old one.\n"
                          "\n"
                          "# About these.\n"
                          "\"minion-arg\":\n"
                          "- --a\n"
                          "# Between.\n"
                          "- --b\n"
                          "\n"
                          "#ha: true\n"
                          "framework-name: 1.10",
                          values),
            "# Ours.\n"
            "mesos-master: \"b:5050\"\n"
            "\n"
            "# About these.\n"
            "minion-arg: [\"--x\",\"--y\"]\n"
            "\n"
            "#ha: true\n"
            "framework-name: 1.10\n"
            "ha: true\n");
}

TEST(SettingsFile, IsLeftAsItIsIfItHasTheValues) {
  const std::string saved_on_windows = "\xef\xbb\xbfha: yes\r\nmesos-master: a\r\n";
  EXPECT_EQ(with_settings(saved_on_windows, {{"ha", {"true"}}, {"mesos-master", {"a"}}}),
            saved_on_windows);
}

TEST(SettingsFile, TakesAnyValueInAnyKindOfFile) {
  const std::string odd = "no\"\nha: false # x";
  for (const char* text :
       {"port: 1", "---\r\nport: 1\r\n...\r\n", R"({"port": 1, "framework-name": "a"})",
        "  port: 1\n  framework-name: >\n    a\n", "framework-name: |\n  a\n\n  # b\nport: 1\n"}) {
    const auto edited = with_settings(text, {{"framework-name", {odd}}}).and_then(parse_yaml);
    ASSERT_TRUE(test::succeeded(edited)) << text;
    EXPECT_EQ(edited->at(0).value, Json::object({{"port", 1}, {"framework-name", odd}})) << text;
  }
  EXPECT_EQ(with_settings("", {{"ha", {"true"}}}), "ha: true\n");
  EXPECT_FALSE(with_settings("a: [", {{"ha", {"true"}}}));
}

TEST(Manifests, CorednsHasTheClustersValuesAndNoneOfTheExamples) {
  std::string all;
  for (const Json& object : coredns_objects({"10.50.0.10", "k8s.example", "r/dns:1", "mesos"}))
    all += object.dump();
  for (const char* wanted :
       {R"("clusterIP":"10.50.0.10")", "kubernetes k8s.example ", R"("image":"r/dns:1")",
        R"("schedulerName":"mesos")", R"("replicas":2)"}) {
    EXPECT_THAT(all, testing::HasSubstr(wanted));
  }
}

}  // namespace
}  // namespace minion::scheduler::init
