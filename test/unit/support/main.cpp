#include <gtest/gtest.h>

#include "common/base/process.h"

int main(int argc, char** argv) {
  minion::prepare_process();
  testing::InitGoogleTest(&argc, argv);
  return RUN_ALL_TESTS();
}
