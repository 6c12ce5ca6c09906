#include "executor/resources/extension_plan.h"

#include <gmock/gmock.h>

#include "executor/resources/room.h"
#include "executor/resources/usage_history.h"

namespace minion::executor {
namespace {

using Purpose = ExtensionPlan::Request::Purpose;

// A pod whose task holds 250m and 100 MiB.
class PlanExtensions : public testing::Test {
 protected:
  static contract::CpuAndMemory size(int millicpu, int memory) {
    return {Millicpu(millicpu), mebibytes(memory)};
  }

  void holds(const std::vector<contract::CpuAndMemory>& sizes) {
    for (const contract::CpuAndMemory each : sizes) {
      owner_.extensions.push_back(
          {.token = std::to_string(owner_.extensions.size()), .size = each});
    }
  }
  void uses(int memory) {
    owner_.latest_use = owner_.sustained_use = owner_.peak_use = mebibytes(memory);
  }

  std::optional<ExtensionPlan::Request> request() const { return plan_extensions(owner_).request; }
  contract::CpuAndMemory given_back() const { return total_of(plan_extensions(owner_).give_back); }

  OwnerFacts owner_{.base = size(250, 100), .promised = size(250, 100)};
};

TEST_F(PlanExtensions, OnlyUseThatStaysAboveWhatIsHeldAsksForMore) {
  uses(100);
  EXPECT_EQ(request(), std::nullopt);
  owner_.latest_use = owner_.peak_use = mebibytes(200);
  EXPECT_EQ(request(), std::nullopt);
  uses(200);
  EXPECT_EQ(request(), (ExtensionPlan::Request{Purpose::kGrowth, size(0, 156)}));
  owner_.memory_limit = mebibytes(204);
  EXPECT_EQ(request(), (ExtensionPlan::Request{Purpose::kGrowth, size(0, 104)}));
}

TEST_F(PlanExtensions, APodThatIsShrinkingOrStoppingKeepsItsTasksAndAsksForNoReplacement) {
  uses(10);
  holds(std::vector(5, size(100, 16)));
  owner_.keeps_all = true;
  EXPECT_EQ(given_back(), size(0, 0));
  EXPECT_EQ(request(), std::nullopt);
}

TEST_F(PlanExtensions, APeakAboveALoweredLimitHoldsNothing) {
  uses(10);
  holds({size(0, 128)});
  owner_.peak_use = mebibytes(228);
  EXPECT_EQ(given_back(), size(0, 0));
  owner_.memory_limit = mebibytes(96);
  EXPECT_EQ(given_back(), size(0, 128));
  EXPECT_EQ(request(), std::nullopt);
}

TEST_F(PlanExtensions, APartThatCoversTheUseIsEnough) {
  uses(200);
  holds({size(0, 110)});
  EXPECT_EQ(request(), std::nullopt);
  EXPECT_EQ(given_back(), size(0, 0));
}

TEST_F(PlanExtensions, ATaskGoesBackWhenTheRestLeaveHeadroomOverThePeak) {
  holds({size(0, 400), size(0, 500)});
  uses(100);
  owner_.peak_use = mebibytes(600);
  EXPECT_EQ(given_back(), size(0, 0));
  EXPECT_EQ(request(), std::nullopt);
  owner_.peak_use = mebibytes(380);
  EXPECT_EQ(given_back(), size(0, 500));
  EXPECT_EQ(request(), std::nullopt);
  owner_.peak_use = mebibytes(100);
  EXPECT_EQ(given_back(), size(0, 900));
}

TEST_F(PlanExtensions, ATaskThatIsTooLargeGoesOnlyOnceItsReplacementHasCome) {
  holds({size(0, 900)});
  uses(200);
  EXPECT_EQ(given_back(), size(0, 0));
  EXPECT_EQ(request(),
            (ExtensionPlan::Request{Purpose::kReplacement, size(0, 156), owner_.extensions}));
  holds({size(0, 156)});
  EXPECT_EQ(given_back(), size(0, 900));
  EXPECT_EQ(request(), std::nullopt);
}

TEST_F(PlanExtensions, ATaskThatHoldsWhatWasPromisedIsNotExpendable) {
  holds({size(0, 900)});
  owner_.promised = size(250, 200);
  EXPECT_EQ(request(), (ExtensionPlan::Request{Purpose::kReplacement, size(0, 100)}));
}

TEST_F(PlanExtensions, GivingBackCpuAsksForNoMoreMemory) {
  holds({size(500, 200)});
  owner_.peak_use = mebibytes(300);
  EXPECT_EQ(request(),
            (ExtensionPlan::Request{Purpose::kReplacement, size(0, 200), owner_.extensions}));
}

TEST_F(PlanExtensions, GrowthDoesNotHoldUpAResizeOfCpu) {
  uses(200);
  owner_.promised = size(1000, 100);
  EXPECT_EQ(request(), (ExtensionPlan::Request{Purpose::kGrowth, size(750, 156)}));
}

TEST_F(PlanExtensions, ManySmallTasksAreReplacedByOne) {
  holds(std::vector(5, size(0, 40)));
  uses(280);
  EXPECT_EQ(request(), (ExtensionPlan::Request{Purpose::kReplacement, size(0, 252)}));
  holds({size(0, 252)});
  EXPECT_EQ(request(), std::nullopt);
  EXPECT_EQ(plan_extensions(owner_).give_back.size(), 5);
}

TEST_F(PlanExtensions, AResizeAsksForWhatIsMissingAndGivesItBack) {
  holds({size(0, 50)});
  owner_.promised = size(1000, 200);
  EXPECT_EQ(request(), (ExtensionPlan::Request{Purpose::kResize, size(750, 50)}));
  holds({size(750, 50)});
  EXPECT_EQ(request(), std::nullopt);
  EXPECT_EQ(given_back(), size(0, 0));
  owner_.promised = size(100, 50);
  EXPECT_EQ(given_back(), size(750, 100));
}

TEST(UsageHistory, APeakCountsForAWindow) {
  const TimePoint start;
  UsageHistory history(start, mebibytes(900));
  history.add(start + 1min, mebibytes(500));
  history.add(start + 2min, mebibytes(100));
  EXPECT_EQ(history.sustained(), mebibytes(100));
  EXPECT_EQ(history.peak(), mebibytes(900));
  history.add(start + 5min, mebibytes(200));
  EXPECT_EQ(history.peak(), mebibytes(500));
  history.add(start + 6min, mebibytes(50));
  EXPECT_EQ(history.peak(), mebibytes(200));
}

TEST(CheckRoom, TellsWhatMustWaitFromWhatCanNeverFit) {
  const Room room{{Millicpu(500), Bytes(100)}, {{Millicpu(2000), Bytes(1000)}}};
  const auto message = [&](int millicpu, int bytes) {
    return check_room({Millicpu(millicpu), Bytes(bytes)}, {Millicpu(700), {}}, room)
        .value_or(ResizePending())
        .message;
  };
  EXPECT_EQ(message(700, 100), "");
  EXPECT_EQ(message(701, 100),
            "Node didn't have enough resource: cpu, requested: 701, available: 700");
  EXPECT_EQ(message(701, 1001),
            "Node didn't have enough capacity: memory, requested: 1001, capacity: 1000");
}

}  // namespace
}  // namespace minion::executor
