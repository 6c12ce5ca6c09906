// Each test tries seeds 0 to 299, or as many as MINION_TEST_SEEDS says. A failure names its seed.
#include "common/base/files.h"
#include "common/base/process.h"
#include "common/base/random.h"
#include "pods.h"
#include "static-pods/archive.h"
#include "static-pods/debouncer.h"
#include "static-pods/node_pod.h"
#include "static-pods/source.h"
#include "support/temp_dir.h"
#include "zips.h"

namespace minion::static_pods {
namespace {

using Choices = std::vector<std::string>;

void for_each_seed(const std::function<void(Random&)>& check) {
  const std::int64_t seeds = parse_integer(environment_variable("MINION_TEST_SEEDS")).value_or(300);
  for (std::int64_t seed = 0; seed < seeds && !testing::Test::HasFailure(); ++seed) {
    SCOPED_TRACE(fmt::format("seed {}", seed));
    Random random(seed);
    check(random);
  }
}

std::string pick(Random& random, const Choices& choices) {
  return choices[random.below(choices.size())];
}

// Made of what YAML is most likely to take for something else.
std::string tricky_text(Random& random) {
  const Choices pieces = {"yes", "0400", "1e3", "~",  ": ", " #", "- ",  "*a", "&a",     "'",
                          "\"",  "\\",   "\n",  "\t", " ",  "{",  "---", "<<", "\u00E9", "word"};
  std::string text;
  for (auto count = random.below(4); count > 0; --count) text += pick(random, pieces);
  return text;
}

Json random_container(Random& random, int index) {
  const Json limits = Json::object({{"cpu", pick(random, {"100m", "0.5", "2"})},
                                    {"memory", pick(random, {"64Mi", "129e6", "1G"})}});
  const Json variable = Json::object({{"name", "A"}, {"value", tricky_text(random)}});
  const Json port = Json::object({{"containerPort", 1000 * (index + 1) + random.below(1000)}});
  return Json::object({{"name", fmt::format("c{}", index)},
                       {"image", "image:" + random.hex(4)},
                       {"args", Choices{tricky_text(random), tricky_text(random)}},
                       {"env", Json::array({variable})},
                       {"ports", Json::array({port})},
                       {"tty", random.below(2) == 0},
                       {"resources", Json::object({{"limits", limits}})}});
}

Json random_pod(Random& random) {
  Json containers;
  for (int left = static_cast<int>(random.below(3)); left >= 0; --left) {
    containers.push(random_container(random, left));
  }
  const Json metadata = Json::object({{"name", "p" + random.hex(8)},
                                      {"namespace", pick(random, {"default", "no", "007"})},
                                      {"annotations", StringMap{{"note", tricky_text(random)}}}});
  const Json spec = Json::object({{"containers", containers}, {"hostPID", random.below(2) == 0}});
  return Json::object(
      {{"apiVersion", "v1"}, {"kind", "Pod"}, {"metadata", metadata}, {"spec", spec}});
}

std::string spell_scalar(JsonView value, Random& random) {
  if (const auto flag = value.optional_boolean()) {
    return pick(random, *flag ? Choices{"true", "Yes", "on"} : Choices{"FALSE", "n", "off"});
  }
  if (value.type() == JsonView::Type::kInteger) {
    return fmt::format(fmt::runtime(pick(random, {"{}", "0{:o}", "0x{:X}", "+{}", "{}.0"})),
                       value.integer());
  }
  if (value.text().find('\n') != std::string_view::npos || random.below(2) == 0) {
    return value.dump();
  }
  return "'" + join(split(value.text(), '\''), "''") + "'";
}

// YAML for a value, in block or flow style, with the keys of each map in any order.
std::string spell(JsonView value, Random& random, const std::string& indent, bool flow) {
  const bool is_map = value.type() == JsonView::Type::kObject;
  if (!is_map && value.type() != JsonView::Type::kArray) return spell_scalar(value, random);
  flow = flow || random.below(4) == 0;
  const std::string deeper = indent + std::string(1 + random.below(4), ' ');
  Choices entries;
  for (const JsonView item : value.items()) {
    entries.push_back((flow ? "" : "- ") + spell(item, random, deeper, flow));
  }
  for (const auto& [key, member] : value.members()) {
    const std::string entry = fmt::format("{}: {}", key, spell(member, random, deeper, flow));
    entries.insert(entries.begin() + std::ptrdiff_t(random.below(entries.size() + 1)), entry);
  }
  if (flow) return (is_map ? "{" : "[") + join(entries, ", ") + (is_map ? "}" : "]");
  std::string text;
  for (const auto& entry : entries)
    text += pick(random, {"\n", "\n\n", " # a: b\n"}) + indent + entry;
  return text;
}

std::string save_somehow(const Json& pod, Random& random) {
  std::string text = random.below(4) == 0 ? pod.dump_indented() : spell(pod, random, "", false);
  text = pick(random, {"", "---\n", "# note\n"}) + text + pick(random, {"", "\n", "\n---\n"});
  text = join(split(text, '\n'), pick(random, {"\n", "\r\n"}));
  return pick(random, {"", "\uFEFF"}) + text;
}

std::string damage(std::string bytes, Random& random) {
  for (auto count = 1 + random.below(3); count > 0 && !bytes.empty(); --count) {
    const auto at = random.below(bytes.size());
    switch (random.below(8)) {
      case 0: bytes.resize(at); break;
      case 1: bytes.erase(at, random.below(20)); break;
      case 2: bytes.insert(at, bytes.substr(random.below(bytes.size()), 30)); break;
      case 3: bytes.insert(at, tricky_text(random)); break;
      default: bytes[at] = static_cast<char>(bytes[at] ^ (1 << random.below(8)));
    }
  }
  return bytes;
}

Files random_files(Random& random) {
  Files files;
  for (auto count = 1 + random.below(4); count > 0; --count) {
    const std::string name = pick(random, {"", "a/", "a b/\u00E9/"}) + random.hex(6);
    files[name] = random.below(8) == 0 ? "" : random.hex(random.below(300)) + random.uuid_bytes();
  }
  return files;
}

}  // namespace

TEST(Property, APodIsTheSameHoweverItIsWritten) {
  for_each_seed([](Random& random) {
    const Json pod = random_pod(random);
    const std::string text = save_somehow(pod, random);
    const ManifestSet reading = read_one(text);
    ASSERT_EQ(reading.manifests.size(), 1U) << lines_of(reading.problems) << "\n" << text;
    EXPECT_TRUE(reading.manifests[0].json == pod) << reading.manifests[0].json.dump() << text;
    EXPECT_EQ(reading.manifests[0].json.dump(), read_one(pod.dump()).manifests.at(0).json.dump());
    EXPECT_EQ(pod_on_node(reading.manifests[0], "node").meta.uid.str(),
              pod_on_node({.file = "other", .json = pod}, "node").meta.uid.str());
  });
}

TEST(Property, ADamagedManifestIsRefusedAloudOrGivesPodsThatReadBack) {
  int refused = 0;
  int accepted = 0;
  for_each_seed([&](Random& random) {
    const std::string text = damage(save_somehow(random_pod(random), random), random);
    const ManifestSet reading = read_one(text);
    ++(reading.manifests.empty() ? refused : accepted);
    EXPECT_FALSE(reading.manifests.empty() && reading.problems.empty()) << text;
    EXPECT_TRUE(reading.manifests.empty() || !reading.has_errors()) << text;
    for (const Problem& problem : reading.problems) {
      EXPECT_EQ(problem.str().find_first_of("\r\n"), std::string::npos);
      EXPECT_LE(problem.line, std::ssize(split(text, '\n')) + std::ssize(split(text, '\r')));
    }
    for (const Manifest& manifest : reading.manifests) {
      EXPECT_TRUE(read_one(manifest.json.dump()).manifests.at(0) == manifest) << text;
    }
  });
  EXPECT_GT(refused, 0);
  EXPECT_GT(accepted, 0);
}

TEST(Property, AZipGivesBackItsFiles) {
  for_each_seed([](Random& random) {
    const Files files = random_files(random);
    EXPECT_EQ(pack_zip(files).and_then(read_archive).value(), files);
  });
}

TEST(Property, AnArchiveThatIsCutShortIsRefused) {
  for_each_seed([](Random& random) {
    const std::string whole = pack_zip(random_files(random)).value();
    ASSERT_TRUE(succeeded(read_archive(whole)));
    EXPECT_FALSE(read_archive(whole.substr(0, random.below(whole.size()))));
  });
}

// A zip has no checksum of its names, so only the contents can be held to this.
TEST(Property, ADamagedZipNeverGivesOtherContents) {
  for_each_seed([](Random& random) {
    const Files files = random_files(random);
    std::multiset<std::string> contents;
    for (const auto& file : files) contents.insert(file.second);
    const auto read = read_archive(damage(pack_zip(files).value(), random));
    for (const auto& [name, bytes] : read.value_or(Files())) {
      EXPECT_TRUE(contents.contains(bytes)) << name;
    }
  });
}

TEST(Property, NoNameInAZipWritesOutsideTheFolder) {
  const test::TempDir dir;
  int unpacked = 0;
  for_each_seed([&](Random& random) {
    std::vector<ZipEntry> entries(1 + random.below(2));
    for (ZipEntry& entry : entries) {
      for (auto count = 1 + random.below(3); count > 0; --count) {
        entry.name +=
            pick(random, {"a", "b", "..", ".", "C:"}) + pick(random, {"/", "\\", "", "//"});
      }
      if (random.below(10) == 0) entry = {entry.name, "..", S_IFLNK | 0777};
    }
    const auto files = read_archive(zip_of(entries));
    if (!files || files->empty()) return;
    ++unpacked;
    ASSERT_TRUE(succeeded(unpack(*files, dir.path("1/2/3/pods"))));
    for (const auto* level : {"", "1", "1/2", "1/2/3"}) {
      EXPECT_EQ(list_directory(dir.path(level)).value().size(), 1U);
    }
  });
  EXPECT_GT(unpacked, 0);
}

TEST(Property, AtRestEachFileCountsAsItsLastGoodVersion) {
  for_each_seed([](Random& random) {
    Debouncer debouncer({}, 1s);
    Files disk;
    Files last_good;
    TimePoint now;
    for (int step = 0; step < 8; ++step) {
      const std::string name = pick(random, {"a", "b"});
      const std::string next = pod_yaml(name, "v" + random.hex(4));
      Files half_written = disk;
      half_written[name] = next.substr(0, random.below(next.size()));
      EXPECT_FALSE(debouncer.observe({half_written}, now));

      switch (random.below(4)) {
        case 0: disk[name] = pick(random, {"", "a: [", next + "wrong: 1"}); break;
        case 1:
          disk.erase(name);
          last_good.erase(name);
          break;
        default: disk[name] = last_good[name] = next;
      }
      debouncer.observe({disk}, now += 500ms);
      debouncer.observe({disk}, now += 10s);
      EXPECT_EQ(debouncer.good_files(), last_good);
      EXPECT_EQ(debouncer.problems().empty(), disk == last_good);
    }
  });
}

}  // namespace minion::static_pods
