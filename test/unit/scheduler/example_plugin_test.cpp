// The plugin in the manual, docs/examples/licence_seats.cpp, and through it the holds.
#include "harness.h"

namespace minion::scheduler {

Plugin licence_seats_plugin();

namespace {

using test::contains;
using testing::IsEmpty;
using testing::SizeIs;

class LicenceSeats : public testing::Test {
 protected:
  static std::vector<Plugin> plugins() {
    std::vector<Plugin> all = all_plugins();
    all.push_back(licence_seats_plugin());
    return all;
  }
  static Json licensed(const std::string& name) {
    return pod_json(name, "", "'labels': {'example.com/licensed': ''}");
  }
  static std::string seat(const Launch& launch) {
    return launch.placement.annotations.at("example.com/seat");
  }

  std::vector<Launch> launches() {
    harness_.pass(2s);
    harness_.offer();
    return harness_.take_launches();
  }

  CoreHarness harness_{{agent("a")}, test_settings(), plugins()};
};

TEST_F(LicenceSeats, AreSharedOutWithinOneOfferAndFreedByAFailedLaunch) {
  for (const char* name : {"p1", "p2", "p3", "p4"}) harness_.put_pod(licensed(name));
  const std::vector<Launch> first = launches();
  ASSERT_THAT(first, SizeIs(3));
  EXPECT_EQ(seat(first[0]) + seat(first[1]) + seat(first[2]), "123");
  harness_.pass(1s);
  EXPECT_TRUE(contains(harness_.last_warning("p4"), "all 3 licence seats are taken"));
  harness_.update(first[1], {.state = mesos::TaskState::kDropped});
  EXPECT_EQ(seat(launches().at(0)), "2");
}

TEST_F(LicenceSeats, OutlastARestartAndEndWithTheirPod) {
  harness_.settle(licensed("p1"));
  const Launch second = harness_.settle(licensed("p2"));
  harness_.settle(licensed("p3"));
  EXPECT_EQ(harness_.pod("p2")->meta.annotation("example.com/seat"), "2");
  harness_.restart();
  harness_.put_pod(licensed("p4"));
  EXPECT_THAT(launches(), IsEmpty());
  harness_.end(second);
  EXPECT_EQ(seat(launches().at(0)), "2");
}

TEST_F(LicenceSeats, CanBePreempted) {
  for (const char* name : {"p1", "p2", "p3"}) harness_.settle(licensed(name));
  harness_.place(pod_json("urgent", "'priority': 1", "'labels': {'example.com/licensed': ''}"));
  EXPECT_THAT(harness_.evictions(), SizeIs(1));
}

TEST_F(LicenceSeats, ATaskThatARestartLostSightOfIsNotBoundToATakenOne) {
  harness_.put_pod(licensed("slow"));
  const Launch slow = launches().at(0);
  harness_.put_pod(pod_json("slow", "'schedulingGates': [{'name': 'g'}]"));
  harness_.restart();
  EXPECT_EQ(seat(harness_.settle(licensed("quick"))), seat(slow));
  harness_.update(slow,
                  {.state = mesos::TaskState::kStarting, .data = slow.task.data, .uuid = "u"});
  EXPECT_THAT(harness_.take<action::Bind>(), IsEmpty());
  EXPECT_THAT(harness_.take<mesos::call::Kill>(), SizeIs(1));
}

}  // namespace
}  // namespace minion::scheduler
