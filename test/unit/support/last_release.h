// What the last release stored. test/released/README.md says how it was captured.
#pragma once

#include <string>
#include <string_view>

#include "common/base/json.h"
#include "support/temp_dir.h"

namespace minion::test::released {

// These recur in the files.
constexpr const char* kFramework = "e7a677b0-5a56-4086-919b-8e2f900ef5fb-0000";
constexpr const char* kAgent = "e7a677b0-5a56-4086-919b-8e2f900ef5fb-S0";
constexpr const char* kExecutor = "minion-729663cd65a8c654";
constexpr const char* kInstance = "54ae8247-6028-4b2f-8337-925a263dc2c5";
constexpr const char* kWebUid = "7395e9fc-f667-4766-896d-13b0feaf94b8";
constexpr const char* kWebTask = "pod.7395e9fc-f667-4766-896d-13b0feaf94b8.5da9a2256df6";
constexpr const char* kCacheUid = "123b2c79660d5ab16085a3e47aafe4c2";

// The path that the files give for the Mesos sandbox.
std::string sandbox();

// `name` is a path beneath the release's folder.
std::string text(std::string_view name);
Json json(std::string_view name);

// A copy of one of the release's folders, since the code that opens it may write there.
class Copy : public TempDir {
 public:
  explicit Copy(std::string_view folder);
};

}  // namespace minion::test::released
