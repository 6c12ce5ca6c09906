#include "common/base/heap_trimmer.h"

#include <unistd.h>

#include <fstream>
#include <string>
#include <vector>

#include <gtest/gtest.h>

namespace minion {
namespace {

// AddressSanitizer has an allocator of its own.
#ifndef __SANITIZE_ADDRESS__

std::size_t resident_mebibytes() {
  std::size_t mapped = 0;
  std::size_t resident = 0;
  std::ifstream("/proc/self/statm") >> mapped >> resident;
  return resident * getpagesize() >> 20;
}

TEST(HeapTrimmer, GivesBackWhatEachBurstFreedBeneathABlockThatLives) {
  Loop loop;
  HeapTrimmer trimmer(loop, 1ms);
  std::vector<std::string> survivors;
  for (int burst = 0; burst < 2; ++burst) {
    std::vector<std::string> blocks(32 << 10, std::string(1 << 10, 'x'));
    survivors.push_back(std::move(blocks.back()));
    blocks.clear();
    const std::size_t untrimmed = resident_mebibytes();

    // Timers fire in the order of their deadlines, so this one follows a trim.
    Timer after_trim(loop);
    after_trim.after(2ms, [&] { loop.stop(); });
    loop.run();
    EXPECT_LT(resident_mebibytes() + 24, untrimmed) << "burst " << burst;
  }
}

#endif

}  // namespace
}  // namespace minion
