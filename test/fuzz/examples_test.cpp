#include <gtest/gtest.h>

#include "targets.h"

namespace minion::fuzz {
namespace {

// Otherwise the fuzzer would spend its time on the first check of each parser.
TEST(FuzzTargets, AcceptTheirExamples) {
  for (const Target& target : all_targets()) {
    for (const std::string& example : target.examples) {
      EXPECT_TRUE(target.run(example)) << target.name << ": " << example;
    }
  }
}

}  // namespace
}  // namespace minion::fuzz
