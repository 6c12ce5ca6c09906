#include "harness.h"

namespace minion::scheduler {
namespace {

using testing::ElementsAre;
using testing::HasSubstr;
using testing::IsEmpty;
using testing::SizeIs;

std::string host_port(int number, const std::string& more = "") {
  return container(
      fmt::format("'ports': [{{'containerPort': 80, 'hostPort': {}{}}}]", number, more));
}

std::string ports_held_by(const Launch& launch) {
  const mesos::PortSet ports = launch.task.resources.total().ports;
  return ports.empty() ? "" : ports.str();
}

class HostPortRules : public testing::Test {
 protected:
  // As the shell does, for each pod that names its node.
  void answer_reads() {
    for (const action::ReadPod& read : harness_.take<action::ReadPod>()) {
      harness_.core().pod_read(read.pod->meta.uid, read.pod, harness_.now());
    }
    harness_.decide();
  }
  std::vector<Launch> launches() {
    harness_.pass(1s);
    harness_.offer();
    return harness_.take_launches();
  }

  CoreHarness harness_;
  const std::string udp_ = ", 'protocol': 'UDP'";
  const std::string declared_ = container("'ports': [{'containerPort': 80}]");
};

TEST_F(HostPortRules, OneOutsideTheAgentsRangesIsNotAskedOfMesos) {
  const Launch launch = harness_.settle(pod_json("web", host_port(80)));
  EXPECT_EQ(ports_held_by(launch), "");
  EXPECT_EQ(launch.placement.ports.at(0).host_port, 80);
  EXPECT_THAT(harness_.place(pod_json("second", host_port(80))), HasSubstr("hostPort 80 is taken"));

  harness_.end(launch);
  EXPECT_THAT(launches(), SizeIs(1));
}

TEST_F(HostPortRules, ConflictsGoByProtocolAndAddressEvenWithinOneBatchOfOffers) {
  for (const int number : {80, 31005}) {
    const std::string name = std::to_string(number);
    harness_.put_pod(pod_json(name + "a", host_port(number, ", 'hostIP': '10.0.0.1'")));
    harness_.put_pod(pod_json(name + "b", host_port(number, ", 'hostIP': '0.0.0.0'")));
    harness_.put_pod(pod_json(name + "c", host_port(number, ", 'hostIP': '10.0.0.1'")));
    harness_.put_pod(pod_json(name + "d", host_port(number, ", 'hostIP': '10.0.0.2'")));
    harness_.put_pod(pod_json(name + "e", host_port(number, udp_)));
    std::vector<std::string> placed;
    for (const Launch& each : launches()) {
      placed.push_back(each.placement.pod_name.substr(name.size()) + ports_held_by(each));
    }
    EXPECT_THAT(placed, ElementsAre(number == 80 ? "a" : "a31005", "d", "e"));
  }
}

TEST_F(HostPortRules, ANumberThatAnotherFrameworkHasIsNotShared) {
  mesos::ResourceGroup theirs;
  theirs.amounts.ports.add(31005);
  harness_.held_by_others[mesos::AgentId("a")].add(theirs);
  EXPECT_THAT(harness_.place(pod_json("dns", host_port(31005, udp_))), HasSubstr("is taken"));
}

TEST_F(HostPortRules, StaticPodsAndChosenPortsCountEvenAfterARestart) {
  harness_.settle(pod_json("web", declared_));
  Settings settings = test_settings();
  settings.executor.static_ports = {{.host_port = 9100}};
  harness_.restart(settings);
  EXPECT_THAT(harness_.place(pod_json("a", host_port(9100))), HasSubstr("is taken"));
  EXPECT_EQ(harness_.place(pod_json("b", host_port(9100, udp_))), "a");
  EXPECT_THAT(harness_.place(pod_json("c", host_port(31000))), HasSubstr("is taken"));
  EXPECT_EQ(harness_.place(pod_json("d", host_port(31000, udp_))), "a");
}

TEST_F(HostPortRules, NoPodIsGivenANodePortOrASharedPortThatMesosOffers) {
  harness_.put_service("web", "'ports': [{'port': 80, 'nodePort': 31001}]");
  const Launch first = harness_.settle(pod_json("tcp", host_port(31000)));
  harness_.settle(pod_json("udp", host_port(31000, udp_)));
  harness_.end(first);
  EXPECT_EQ(ports_held_by(harness_.settle(pod_json("web", declared_))), "31002");
}

TEST_F(HostPortRules, OfPodsThatNameTheNodeTheFirstGetsThePortAndTheOthersFailAtOnce) {
  const std::string spec = host_port(80) + ", 'nodeName': 'a'";
  harness_.put_pod(pod_json("first", spec));
  harness_.put_pod(pod_json("second", spec));
  answer_reads();
  EXPECT_EQ(launches().at(0).placement.pod_name, "first");
  harness_.put_pod(pod_json("third", spec));
  answer_reads();

  std::vector<std::string> failed;
  for (const action::FailPod& each : harness_.take<action::FailPod>()) {
    failed.push_back(each.pod->meta.name + " " + each.reason);
  }
  EXPECT_THAT(failed, ElementsAre("second NodePorts", "third NodePorts"));
}

TEST_F(HostPortRules, PreemptionEvictsJustThePodThatHasThePort) {
  for (const int number : {80, 31005}) {
    const std::string name = std::to_string(number);
    harness_.settle(pod_json("udp" + name, host_port(number, udp_)));
    const Launch victim = harness_.settle(pod_json("tcp" + name, host_port(number)));
    harness_.put_pod(pod_json("urgent" + name, host_port(number) + ", 'priority': 9"));
    EXPECT_THAT(harness_.evictions(), ElementsAre("tcp" + name));
    harness_.end(victim);
    EXPECT_EQ(launches().at(0).placement.pod_name, "urgent" + name);
  }
}

TEST_F(HostPortRules, APodThatLosesItsTaskKeepsItsPortAfterTheModeHasChanged) {
  const Launch other = harness_.settle(pod_json("other", declared_));
  const Launch web = harness_.settle(pod_json("web", declared_));
  ASSERT_EQ(ports_held_by(web), "31001");
  harness_.end(other);
  Settings settings = settings_for_network("overlay");
  harness_.executors.begin()->second.info = settings.executor.info;
  harness_.restart(settings);
  ASSERT_FALSE(harness_.core().has_mixed_networks());

  harness_.update(web, {.state = mesos::TaskState::kGone});
  answer_reads();
  EXPECT_EQ(ports_held_by(launches().at(0)), "31001");
  EXPECT_THAT(harness_.take<action::FailPod>(), IsEmpty());
}

}  // namespace
}  // namespace minion::scheduler
