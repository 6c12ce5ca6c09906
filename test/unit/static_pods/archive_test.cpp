#include "static-pods/archive.h"

#include <unistd.h>

#include "common/base/files.h"
#include "pods.h"
#include "static-pods/limits.h"
#include "static-pods/source.h"
#include "support/temp_dir.h"
#include "zips.h"

namespace minion::static_pods {

TEST(Archives, WhatOtherSystemsAddIsPassedOver) {
  constexpr std::uint32_t kNameIsUtf8 = 1 << 11;
  const auto files = read_archive(zip_of({{"./", "", S_IFDIR | 0755},
                                          {"./go.json", "1"},
                                          {"pods\\", ""},
                                          {"pods\\windows.yaml", "2", 0},
                                          {"pods\\Thumbs.db", "x"},
                                          {"caf\u00E9.yaml", "3", S_IFREG, kNameIsUtf8},
                                          {"__MACOSX/pods/._windows.yaml", "x"},
                                          {"pods/.DS_Store", "x"},
                                          {".#go.json", "lock", S_IFLNK | 0777}}));
  ASSERT_TRUE(succeeded(files));
  EXPECT_EQ(*files, (Files{{"go.json", "1"}, {"pods/windows.yaml", "2"}, {"caf\u00E9.yaml", "3"}}));
}

TEST(Archives, NothingLeadsOutOfTheFolder) {
  for (const auto* name :
       {"../a", "./C:/a", "a/../../b", "/a", "..\\a", "C:\\a", "\\\\host\\a", "a/.."}) {
    EXPECT_TRUE(failed_with(read_archive(zip_of({{name, "x"}})), "leads outside")) << name;
  }
  EXPECT_TRUE(failed_with(read_archive(zip_of({{"a", "..", S_IFLNK | 0777}, {"a/b", "x"}})),
                          "\"a\" is a link or a device"));
}

TEST(Archives, WhatCannotBeUnpackedIsNamed) {
  constexpr std::uint32_t kEncrypted = 1;
  constexpr std::uint32_t kLzma = 14;
  for (const auto& [bytes, error] :
       StringMap{{zip_of({{"a", "1"}, {"./a", "2"}}), "it has \"a\" twice"},
                 {zip_of({{"a", "1"}, {"a/b", "2"}}), "\"a\" is both a file and a folder"},
                 {zip_of({{"a", "1", S_IFREG, kEncrypted}}), "\"a\" is encrypted"},
                 {zip_of({{"a", "1", S_IFREG, 0, kLzma}}), "use plain deflate"},
                 {zip_of({{"a", "1"}}).substr(0, 60), "cut short"},
                 {"words", "it is not a zip"},
                 {"\x1F\x8B\x08", "it is a gzip; unpack it"}}) {
    EXPECT_TRUE(failed_with(read_archive(bytes), error));
  }
}

TEST(Archives, HaveLimits) {
  const auto many = [](std::size_t count, std::string_view prefix, std::int64_t size) {
    Files files;
    while (files.size() < count) {
      files[fmt::format("{}{}", prefix, files.size())] = std::string(size, ' ');
    }
    return read_archive(pack_zip(files).value());
  };
  EXPECT_EQ(many(kMaxFiles, "", 1).value().size(), kMaxFiles);
  EXPECT_TRUE(failed_with(many(kMaxFiles + 1, "", 1), "more than 1000 files"));
  EXPECT_TRUE(failed_with(many(kMaxEntries + 1, ".", 1), "more than 4000 entries"));
  EXPECT_EQ(many(4, "", kMaxFileSize.count).value().size(), 4U);
  EXPECT_TRUE(failed_with(many(5, "", kMaxFileSize.count), "unpacks to more than 4Mi"));
  EXPECT_TRUE(failed_with(many(1, "", kMaxFileSize.count + 1), "\"0\" is larger than 1Mi"));
  EXPECT_TRUE(failed_with(many(1, join(std::vector<std::string>(17, "d"), "/"), 1), "16 deep"));
  EXPECT_TRUE(failed_with(many(1, std::string(255, 'n'), 1), "is too long"));
}

TEST(Payload, MayHoldAPodList) {
  const auto list = [](const std::string& file) {
    const std::string pods = fmt::format(R"({{"kind": "PodList", "apiVersion": "v1", "items": [
      {{"metadata": {{"name": "a", "creationTimestamp": null,
                     "annotations": {{"k8s.mesosphere.io/staticPodFilename": "{}"}}}},
       "spec": {{"containers": [{{"name": "c", "image": "i", "resources": {{}}}}]}}, "status": {{}}}},
      {{"metadata": {{"name": "b"}}, "spec": {{"containers": [{{"name": "c", "image": "j"}}]}}}}]}})",
                                         file);
    return zip_of({{file, pods}});
  };
  const auto reading = read_payload(list("a.json"));
  ASSERT_TRUE(succeeded(reading));
  EXPECT_EQ(pods_of(reading->manifests), "a=i b=j");
  EXPECT_EQ(reading->manifests.at(0).file, "a.json");
  EXPECT_TRUE(failed_with(read_payload(list("../a.json")), "leads outside"));
}

TEST(Payload, MayHoldNoPods) {
  for (const std::string& bytes :
       {std::string(), pack_zip({}).value(),
        zip_of({{"a", R"({"apiVersion": "v1", "kind": "PodList", "items": null})"}})}) {
    const auto reading = read_payload(bytes);
    ASSERT_TRUE(succeeded(reading));
    EXPECT_EQ(pods_of(reading->manifests) + lines_of(reading->problems), "");
  }
}

// The executor's id is a hash of these bytes, so schedulers in any place must agree on them.
TEST(Payload, IsTheSameInEveryTimeZone) {
  const auto pack_in = [](const char* zone) {
    setenv("TZ", zone, 1);
    tzset();
    auto bytes = pack_zip({{"web.yaml", pod_yaml("web")}});
    unsetenv("TZ");
    tzset();
    return bytes.value();
  };
  EXPECT_EQ(pack_in("EAST-13"), pack_in("WEST+11"));
}

TEST(Unpacking, ReplacesWhatWasThereAndFollowsNoLink) {
  const test::TempDir dir;
  dir.write("outside/kept", "");
  dir.write("pods/old", "");
  ASSERT_EQ(symlink("../outside", dir.path("pods/sub").c_str()), 0);
  ASSERT_TRUE(succeeded(unpack({{"sub/new", "text"}}, dir.path("pods/"))));
  EXPECT_EQ(list_directory(dir.path("pods")).value(), std::vector<std::string>{"sub"});
  EXPECT_EQ(list_directory(dir.path("outside")).value(), std::vector<std::string>{"kept"});

  EXPECT_TRUE(failed_with(unpack({{"../escaped", ""}}, dir.path("pods")), "leads outside"));
  EXPECT_EQ(read_file(dir.path("pods/sub/new")).value(), "text");
  EXPECT_EQ(list_directory(dir.path()).value(), (std::vector<std::string>{"outside", "pods"}));
}

TEST(Sources, ADirectoryIsReadAtItsTopLevel) {
  const test::TempDir dir;
  dir.write("web.yaml", pod_yaml("web"));
  dir.write(".web.yaml.swp", "b0VIM\xFF");
  dir.write("old/web.yaml", pod_yaml("old"));
  dir.write("..data/db.yaml", pod_yaml("db"));
  ASSERT_EQ(symlink("..data/db.yaml", dir.path("db.yaml").c_str()), 0);
  ASSERT_EQ(mkfifo(dir.path("pipe").c_str(), 0600), 0);
  const ManifestSet reading = read_source(dir.path()).value();
  EXPECT_EQ(pods_of(reading.manifests), "db=v1 web=v1");
  EXPECT_EQ(lines_of(reading.problems),
            "warning: old: ignored, as subdirectories are not read\nerror: pipe: " +
                dir.path("pipe") + " is neither a file nor a directory");
  EXPECT_TRUE(failed_with(read_source(dir.path("none")), "No such file"));
}

}  // namespace minion::static_pods
