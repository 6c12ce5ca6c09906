#include "common/base/flags.h"

#include <cstdlib>

#include "support/results.h"
#include "support/temp_dir.h"

namespace minion::test {

struct Flags : testing::Test {
  Flags() {
    flags.add("root-dir", root, "Root.");
    flags.add("follow", follow, "Follow.");
    flags.add_short_form('f');
    flags.add("port", port, 0, 65535, "Port.");
    flags.add("size", size, "Size.");
    flags.add("arg", args, "Argument.");
  }

  FlagSet flags{"minion test", "NAME", "Tests."};
  std::string root = "/default";
  bool follow = false;
  int port = 1;
  Bytes size;
  std::vector<std::string> args;
  TempDir dir;
};

TEST_F(Flags, TakeBothSpellings) {
  const auto parsed = flags.parse(
      {"--root-dir=", "--port", "80", "--arg", "--port=1", "--arg=a=b", "-f", "name", "--", "--x"});
  ASSERT_TRUE(succeeded(parsed));
  EXPECT_EQ(root, "");
  EXPECT_EQ(port, 80);
  EXPECT_TRUE(follow);
  EXPECT_EQ(args, (Arguments{"--port=1", "a=b"}));
  EXPECT_EQ(parsed->operands, (Arguments{"name", "--x"}));
  ASSERT_TRUE(succeeded(flags.parse({"--follow", "false"})));
  EXPECT_FALSE(follow);
}

TEST_F(Flags, CommandLineBeatsEnvironmentBeatsFile) {
  const auto config = dir.write("c.yaml", "root-dir: /file\nport: 3\nsize: 1Ki\narg: [a, b]\n");
  setenv("MINION_PORT", "2", 1);
  setenv("MINION_ROOT_DIR", "/environment", 1);
  const auto parsed = flags.parse({"--config", config, "--root-dir=/line"});
  unsetenv("MINION_PORT");
  unsetenv("MINION_ROOT_DIR");
  ASSERT_TRUE(succeeded(parsed));
  EXPECT_EQ(root, "/line");
  EXPECT_EQ(port, 2);
  EXPECT_EQ(size, Bytes(1024));
  EXPECT_EQ(args, (Arguments{"a", "b"}));
}

TEST_F(Flags, AFilesValuesAreTakenAsWritten) {
  const auto config = dir.write(
      "c.yaml", "root-dir: no\nfollow: yes\nport: 080\narg:\n- 1.10\n- 007\n- on\n- |\n  text\n");
  ASSERT_TRUE(succeeded(flags.parse({"--config", config})));
  EXPECT_EQ(root, "no");
  EXPECT_TRUE(follow);
  EXPECT_EQ(port, 80);
  EXPECT_EQ(args, (Arguments{"1.10", "007", "on", "text"}));
}

TEST_F(Flags, MistakesInAFileAreNamed) {
  for (const auto& [text, error] : std::vector<std::pair<std::string, std::string>>{
           {"port: 1\nport: 2\n", "line 2: port: the key is repeated"},
           {"--port: 1\n", "line 1: --port: unknown key (did you mean port?)"},
           {"port: [1, 2]\n", "line 1: port: it takes a single value"},
           {"port: 1\n---\nport: 2\n", "line 3: a second document"},
           {R"(root-dir: "/a\0b")", "line 1: root-dir: it has a NUL"},
           {"port=1\n", "must map flags' names to their values"},
           {"root-dir: \"/cut\n", "line 1: invalid YAML"}}) {
    EXPECT_TRUE(failed_with(flags.parse({"--config", dir.write("c", text)}), error));
  }
}

TEST_F(Flags, MistakesAreNamed) {
  EXPECT_TRUE(failed_with(flags.parse({"--rootdir=x"}), "--rootdir (did you mean --root-dir?)"));
  EXPECT_TRUE(failed_with(flags.parse({"--port=70000"}), "--port: \"70000\" is not a whole"));
  EXPECT_TRUE(failed_with(flags.parse({"--port"}), "'--port' is missing"));
  EXPECT_TRUE(failed_with(flags.parse({"--size=-1"}), "negative"));
  EXPECT_TRUE(failed_with(flags.parse({"--config", dir.write("c", "port: 1\nfolow: true\n")}),
                          "line 2: folow: unknown key (did you mean follow?)"));
  EXPECT_TRUE(failed_with(flags.parse({"--config", dir.path("none")}), "No such file"));
}

}  // namespace minion::test
