#include "common/base/yaml.h"

#include "common/base/text.h"
#include "support/results.h"

namespace minion::test {
namespace {

// The documents as lines of JSON, or the error.
std::string yaml_as_json(std::string_view bytes) {
  const auto documents = parse_yaml(bytes);
  if (!documents) return documents.error().message;
  std::string lines;
  for (const YamlDocument& document : *documents) {
    lines += (lines.empty() ? "" : "\n") + document.value.dump();
  }
  return lines;
}

template <class Unit>
std::string wide_bytes(const Unit* units, bool big_endian) {
  std::string bytes;
  for (const Unit unit : std::basic_string_view(units)) {
    for (std::size_t at = 0; at < sizeof(Unit); ++at) {
      bytes += static_cast<char>(unit >> (8 * (big_endian ? sizeof(Unit) - 1 - at : at)));
    }
  }
  return bytes;
}

using YamlCases = std::vector<std::pair<std::string, std::string>>;

}  // namespace

TEST(Text, EveryEncodingGivesTheSameText) {
  const std::string plain = "a: \u00E9\U0001F600\nb: 1\n";
  for (const bool big_endian : {false, true}) {
    for (const int skip : {0, 1}) {
      const auto* utf16 = &u"\uFEFFa: \u00E9\U0001F600\r\nb: 1\r\n"[skip];
      const auto* utf32 = &U"\uFEFFa: \u00E9\U0001F600\r\nb: 1\r\n"[skip];
      EXPECT_EQ(decode_text(wide_bytes(utf16, big_endian)).value(), plain);
      EXPECT_EQ(decode_text(wide_bytes(utf32, big_endian)).value(), plain);
    }
  }
  EXPECT_EQ(decode_text("\uFEFFa: \u00E9\U0001F600\r\uFEFFb: 1\r\n\x1A").value(), plain);
}

TEST(Text, WhatIsNotTextIsRefusedByLine) {
  EXPECT_TRUE(failed_with(decode_text("a\n# caf\xE9\n"), "line 2: the text is not valid UTF-8"));
  EXPECT_TRUE(failed_with(decode_text(std::string("ab\n\n\0", 5)), "line 3: a NUL byte"));
  EXPECT_TRUE(failed_with(decode_text("\xFF\xFEx"), "UTF-16"));
  EXPECT_TRUE(failed_with(decode_text("caf\xC3"), "line 1: the text is not valid"));
}

TEST(Text, ReadsTheShortestFiles) {
  for (const char* empty : {"", "\uFEFF", "\xFF\xFE", "\xFE\xFF"}) {
    EXPECT_EQ(decode_text(empty).value(), "");
  }
  EXPECT_EQ(decode_text("a").value(), "a");
}

TEST(Yaml, ScalarsHaveTheTypesThatKubernetesGivesThem) {
  for (const auto& [text, json] :
       YamlCases{{"yes, On, y, NO, off", "true,true,true,false,false"},
                 {"'yes', \"on\", yEs", R"("yes","on","yEs")"},
                 {"~, null, 'null'", R"(null,null,"null")"},
                 {"0400, 0o17, 0x1F, 0b11, 644", "256,15,31,3,644"},
                 {"1_000, +5, -5, 089", "1000,5,-5,89"},
                 {"129e6, 1e3, 80.0", "129000000,1000,80"},
                 {"1E, 100m, 1.2.3", R"("1E","100m","1.2.3")"},
                 {"2026-01-02, '1:30'", R"("2026-01-02","1:30")"},
                 {"!!str 1, !!int '2', !!binary aGk=", R"("1",2,"hi")"}}) {
    EXPECT_EQ(yaml_as_json("[" + text + "]"), "[" + json + "]");
  }
  EXPECT_TRUE(contains(yaml_as_json("a: .inf"), "line 1: .inf is not a finite number"));
}

TEST(Yaml, EmptyDocumentsAreSkipped) {
  EXPECT_EQ(yaml_as_json("---\na: 1\n--- # note\n# only this\n---\nb: 2\n...\n---\n"),
            "{\"a\":1}\n{\"b\":2}");
  EXPECT_EQ(yaml_as_json(" \n# nothing\n"), "");
}

TEST(Yaml, AnchorsAndMergesAreExpanded) {
  EXPECT_EQ(yaml_as_json("- &a {x: 1, z: 1}\n- &b {x: 2, w: 2}\n- {z: 3, <<: [*a, *b]}\n- *a\n"),
            R"([{"x":1,"z":1},{"x":2,"w":2},{"z":3,"x":1,"w":2},{"x":1,"z":1}])");
}

TEST(Yaml, JsonIsReadAsJson) {
  EXPECT_EQ(yaml_as_json("{\n\t\"a\":\"\\ud83d\\ude00\\/\"}{\"b\":1e3}\n"),
            "{\"a\":\"\U0001F600/\"}\n{\"b\":1000}");
  EXPECT_EQ(yaml_as_json("{a: 1, # flow style\n}"), R"({"a":1})");
}

TEST(Yaml, ValuesKnowTheirLinesAndSpellings) {
  for (const auto* text :
       {"\na:\n- 1.10\n- b:\n    true\n", "\n{\"a\": [\n1.10,\n{\"b\":\ntrue}]}"}) {
    const YamlDocument document = parse_yaml(text).value().at(0);
    EXPECT_EQ(document.line_of("a"), 2);
    EXPECT_EQ(document.line_of("a[0]"), 3);
    EXPECT_EQ(document.line_of("a[1].b"), 4);
    EXPECT_EQ(document.line_of("a[1].missing"), 4);
    EXPECT_EQ(document.as_written("a[0]", document.value["a"].items()[0]), "1.10");
  }
}

TEST(Yaml, MistakesAreNamed) {
  for (const auto& [text, error] : YamlCases{
           {"a:\n\tb: 1\n", "indent with spaces, not tabs"},
           {"a:\n\u00A0\u00A0b: 1\n", "line 2: there is a no-break space"},
           {"a:\u00A0b\nc: d\n", "no-break space"},
           {"{a:\u00A0b}", "no-break space"},
           {"// note\n{\n\"a\": 1}", "line 1: invalid JSON: it can have no comments"},
           {"```yaml\na: b\n```\n", "remove Markdown's"},
           {"{\n// note\n\"a\": 1,\n\"b\": 2}", "line 2: invalid JSON: it can have no comments"},
           {"{\"a\": 1\n\"b\": 2}", "line 2: invalid JSON at a quote; is a comma"},
           {"a: 1\nb: 2\na: 3\n", "line 3: a: the key is repeated (it is also on line 1)"},
           {"{\"a\": 1,\n\"a\": 2}", "line 2: a: the key is repeated"},
           {"apiVersion: v1\napiVersion: v1\n", "put --- between documents"},
           {"a: 1\n<<<<<<< HEAD\nb: 2\n", "line 3: invalid YAML"},
           {"a: {{ .Values.a }}\n", "if this is a template"},
           {"a: *b\n", "line 1: *b has no complete &b before it"},
           {"a: &a [*a]\n", "has no complete &a"},
           {"a: 1\nimage: \"ngi\n", "line 2: invalid YAML"},
           {",", "line 1: invalid YAML"},
           {"{\"a\": 1},\n", "line 1: invalid JSON"},
           {"{\n\"a\": [1,\n", "line 2: the JSON is cut short"}}) {
    EXPECT_TRUE(contains(yaml_as_json(text), error)) << text;
  }
}

TEST(Yaml, NestingIsLimited) {
  const auto nested = [](std::size_t depth) {
    return std::string(depth, '[') + std::string(depth, ']');
  };
  EXPECT_EQ(yaml_as_json(nested(64)), nested(64));
  for (const std::string& text : {nested(65), nested(500'000), "{\"a\":" + nested(500'000) + "}",
                                  "- &a " + nested(63) + "\n- [*a]"}) {
    EXPECT_TRUE(contains(yaml_as_json(text), "nested more than 64 deep"));
  }
}

TEST(Yaml, TheExpansionOfAliasesIsLimited) {
  std::string doubling = "- &a0 [x, x]\n";
  for (int level = 0; level < 50; ++level) {
    doubling += fmt::format("- &a{0} [*a{1}, *a{1}]\n", level + 1, level);
  }
  std::string long_text = "- &a " + std::string(500'000, 'x') + "\n";
  for (int copy = 0; copy < 1000; ++copy) long_text += "- *a\n";
  for (const std::string& text : {doubling, long_text}) {
    EXPECT_TRUE(contains(yaml_as_json(text), "past the limit of 50000 values and 8 MiB"));
  }
}

}  // namespace minion::test
