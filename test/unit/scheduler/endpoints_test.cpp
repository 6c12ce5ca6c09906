#include <deque>

#include "harness.h"
#include "scheduler/core/endpoints/plan_writes.h"
#include "scheduler/core/endpoints/service_index.h"

namespace minion::scheduler {
namespace {

using testing::ElementsAre;
using testing::IsEmpty;
using testing::SizeIs;

Service web_service(const std::string& target, const std::string& more = "") {
  return decode_service(
      json("{'metadata': {'name': 'web', 'namespace': 'default', 'uid': 'u'}, "
           "'spec': {'selector': {'app': 'web'}, "
           "'ports': [{'name': 'www', 'port': 80, 'targetPort': " +
           target + "}]" + more + "}}"));
}

Pod web_pod(const std::string& ip, int host_port, const std::string& metadata = "") {
  return decode_pod(
      pod_json("web-" + ip, container("'ports': [{'name': 'http', 'containerPort': 8080}]"),
               fmt::format("'labels': {{'app': 'web'}}, "
                           "'annotations': {{'k8s.mesosphere.io/port_TCP_8080': '{}'}}{}",
                           host_port, metadata),
               "'hostIP': '" + ip + "', 'conditions': [{'type': 'Ready', 'status': 'True'}]"));
}

SlicePlan plan_bridged(const Service& service, const std::vector<const Pod*>& pods) {
  return plan_slices(service, pods, {{"bridge", true}, false, {}});
}

TEST(Endpoints, PodsShareASliceOnlyIfTheyShareTheirHostPorts) {
  const Pod first = web_pod("10.0.0.1", 31000);
  const Pod second = web_pod("10.0.0.2", 31000);
  const Pod third = web_pod("10.0.0.1", 31001);
  for (const char* target : {"8080", "'http'"}) {
    std::map<std::int64_t, std::size_t> endpoints_by_port;
    for (const auto& [name, slice] :
         plan_bridged(web_service(target), {&first, &second, &third}).slices) {
      endpoints_by_port[slice["ports"].items().at(0)["port"].integer()] = slice["endpoints"].size();
    }
    EXPECT_THAT(endpoints_by_port, ElementsAre(testing::Pair(31000, 2), testing::Pair(31001, 1)));
  }
}

TEST(Endpoints, APodThatGoesChangesOneSliceOfALargeService) {
  std::deque<Pod> pods;
  std::vector<const Pod*> all;
  for (int i = 0; i < 700; ++i) {
    const std::string ip = fmt::format("10.0.{}.{}", i / 200, 1 + i % 200);
    all.push_back(&pods.emplace_back(web_pod(ip, 31000)));
  }
  const SlicePlan before = plan_bridged(web_service("8080"), all);
  const SlicePlan after = plan_bridged(web_service("8080"), {all.begin() + 1, all.end()});
  std::size_t endpoints = 0;
  int changed = 0;
  for (const auto& [name, slice] : after.slices) {
    endpoints += slice["endpoints"].size();
    changed += slice == before.slices.at(name) ? 0 : 1;
  }
  EXPECT_THAT(after.slices, SizeIs(8));
  EXPECT_EQ(endpoints, 699U);
  EXPECT_EQ(changed, 1);
}

Json slice_json(const std::string& name, bool ready, const std::string& metadata = "") {
  return json(fmt::format(
      "{{'metadata': {{'name': '{}'{}}}, 'endpoints': [{{'conditions': {{'ready': {}}}}}]}}", name,
      metadata, ready));
}

std::vector<std::string> writes_between(const std::vector<Json>& before,
                                        const std::vector<Json>& after) {
  std::deque<Slice> slices;
  std::map<std::string, const Slice*> present;
  std::map<std::string, Json> wanted;
  for (const Json& each : before) {
    const Slice& slice = slices.emplace_back(decode_slice(each));
    present.emplace(slice.meta.name, &slice);
  }
  for (const Json& each : after) wanted.emplace(each["metadata"]["name"].string(), each);
  std::vector<std::string> lines;
  for (const SliceWrite& write : plan_writes(wanted, present)) {
    lines.push_back(std::array{"replace ", "create ", "remove "}.at(write.verb) + write.name);
  }
  return lines;
}

TEST(SliceWrites, NeverLeaveAServiceWithOnlyItsTerminatingPods) {
  const std::vector<Json> slices{slice_json("a", false), slice_json("b", true),
                                 slice_json("c", false)};
  EXPECT_THAT(writes_between({}, slices), ElementsAre("create b", "create a", "create c"));
  EXPECT_THAT(writes_between(slices, {}), ElementsAre("remove a", "remove c", "remove b"));
  EXPECT_THAT(writes_between({slice_json("a", true), slice_json("b", false)},
                             {slice_json("a", false), slice_json("b", true)}),
              ElementsAre("replace b", "replace a"));
}

TEST(SliceWrites, TouchOnlyWhatDiffersAndRemoveLast) {
  const Json going = slice_json("going", true, ", 'deletionTimestamp': '2026-01-01T00:00:00Z'");
  EXPECT_THAT(
      writes_between(
          {going, slice_json("old", true), slice_json("same", true), slice_json("sick", true)},
          {slice_json("new", true), slice_json("same", true), slice_json("sick", false)}),
      ElementsAre("create new", "replace sick", "remove old"));
}

TEST(ServiceIndex, AgreesWithTheSelectorsThroughEveryChange) {
  Random random(1);
  const auto some_labels = [&] {
    StringMap labels;
    for (const char* key : {"app", "tier", "track"}) {
      if (random.below(3) > 0) labels[key] = std::to_string(random.below(2));
    }
    return labels;
  };
  const auto some_meta = [&](std::size_t number) {
    return Json::object({{"name", std::to_string(number)},
                         {"uid", std::to_string(number)},
                         {"namespace", number % 4 == 0 ? "other" : "default"},
                         {"labels", some_labels()}});
  };
  const auto selects = [](const ServicePointer& service, const PodPointer& pod) {
    return service && pod && !service->selector.requirements.empty() &&
           !pod->status.host_ip.empty() && service->meta.ns == pod->meta.ns &&
           service->selector.matches(pod->meta.labels);
  };
  ServiceIndex index;
  std::array<PodPointer, 8> pods;
  std::array<ServicePointer, 8> services;
  std::size_t pairs = 0;
  for (int step = 0; step < 500; ++step) {
    const std::size_t number = random.below(pods.size());
    PodPointer pod;
    ServicePointer service;
    if (random.below(5) > 0) {
      const Json status = Json::object({{"hostIP", random.below(4) > 0 ? "10.0.0.1" : ""}});
      const Json spec = Json::object({{"selector", some_labels()}});
      const Json both =
          Json::object({{"metadata", some_meta(number)}, {"spec", spec}, {"status", status}});
      pod = std::make_shared<const Pod>(decode_pod(both));
      service = std::make_shared<const Service>(decode_service(both));
    }
    if (step % 2 == 0) index.change(std::exchange(pods.at(number), pod), pod);
    if (step % 2 == 1) index.change(std::exchange(services.at(number), service), service);

    for (const ServicePointer& each : services) {
      for (const PodPointer& member : pods) {
        if (!each || !member) continue;
        const int expected = selects(each, member) ? 1 : 0;
        ASSERT_EQ(std::ranges::count(index.pods_of(*each), member.get()), expected);
        ASSERT_EQ(std::ranges::count(index.services_of(*member), each.get()), expected);
        pairs += static_cast<std::size_t>(expected);
      }
    }
  }
  EXPECT_GT(pairs, 100U);
}

TEST(Endpoints, ATerminatingPodServesButIsNotReady) {
  const Pod pod = web_pod("10.0.0.1", 31000, ", 'deletionTimestamp': '2026-01-01T00:00:00Z'");
  const Json slice = plan_bridged(web_service("8080"), {&pod}).slices.begin()->second;
  EXPECT_EQ(slice["endpoints"].items().at(0)["conditions"],
            json("{'ready': false, 'serving': true, 'terminating': true}"));
  EXPECT_EQ(slice["metadata"]["annotations"],
            json("{'k8s.mesosphere.io/containerPort_TCP_10.0.0.1_31000': '8080'}"));
}

TEST(Endpoints, FinishedAndUnselectedPodsAreLeftOut) {
  Pod finished = web_pod("10.0.0.1", 31000);
  finished.status.phase = kube::Phase::kFailed;
  Pod other = web_pod("10.0.0.2", 31000);
  other.meta.labels.clear();
  EXPECT_THAT(plan_bridged(web_service("8080"), {&finished, &other}).slices, IsEmpty());
}

TEST(Endpoints, WhatCannotWorkIsWarnedOf) {
  const Pod pod = web_pod("10.0.0.1", 31000);
  const Pod unmapped = web_pod("10.0.0.1", 70000);
  for (const auto& [plan, expected] : {
           std::pair(plan_bridged(web_service("9090"), {&pod}), "targetPort 9090/TCP"),
           std::pair(plan_bridged(web_service("8080"), {&unmapped}), "has no host port"),
           std::pair(plan_bridged(web_service("8080", ", 'clusterIP': 'None'"), {&pod}),
                     "headless"),
       }) {
    EXPECT_THAT(plan.slices, IsEmpty());
    ASSERT_THAT(plan.warnings, SizeIs(1));
    EXPECT_TRUE(test::contains(plan.warnings[0], expected));
  }
}

TEST(Endpoints, SlicesOfManyPortsStayWithinTheLimitOnAnnotations) {
  Service service = web_service("8080");
  service.ports.resize(50, service.ports.front());
  std::deque<Pod> pods;
  std::vector<const Pod*> all;
  for (int i = 1; i <= 80; ++i) {
    all.push_back(&pods.emplace_back(web_pod(fmt::format("10.0.0.{}", i), 31000)));
  }
  EXPECT_THAT(plan_bridged(service, all).slices, SizeIs(8));
}

// One pod of the Service, at 10.224.1.5 on the node "a".
class OneBackend : public testing::Test {
 protected:
  OneBackend() {
    pod_.spec.node_name = "a";
    pod_.status.pod_ip = "10.224.1.5";
  }

  void set_network(const std::string& name) {
    node_.meta.annotations[std::string(contract::kPodNetworkAnnotation)] = name;
  }
  SlicePlan plan(bool mixed = true) const {
    return plan_slices(service_, {&pod_}, {mode_, mixed, {{"a", std::make_shared<Node>(node_)}}});
  }
  Json slice() const { return plan().slices.begin()->second; }
  Json endpoint() const { return Json(slice()["endpoints"].items().at(0)); }

  // "ADDRESS:PORT", and then any other way to the pod. Or else the warning.
  std::string listing() const {
    if (plan().slices.empty()) return plan().warnings.empty() ? "" : plan().warnings.front();
    EXPECT_THAT(plan().warnings, IsEmpty());
    const Json made = slice();
    return fmt::format(
        "{}:{}{}", endpoint()["addresses"].strings().at(0),
        made["ports"].items().at(0)["port"].integer(),
        made["metadata"]["annotations"]["k8s.mesosphere.io/podAddress_TCP_10.0.0.1_31000"]
            .string()
            .insert(0, " "));
  }

  NetworkMode mode_{"overlay", false};
  Service service_ = web_service("'http'");
  Pod pod_ = web_pod("10.0.0.1", 31000);
  Node node_;
};

TEST_F(OneBackend, IsAtItsHostPortWithItsOwnAddressForNodesThatReachThat) {
  EXPECT_EQ(listing(), "10.0.0.1:31000 ");
  EXPECT_EQ(slice()["metadata"]["labels"][contract::kMixedNetworksLabel].text(), "true");
  node_.pod_cidr = Subnet::parse("10.224.1.0/24");
  EXPECT_EQ(listing(), "10.0.0.1:31000 flat 10.224.1.5:8080");
  set_network("cni");
  EXPECT_EQ(listing(), "10.0.0.1:31000 cni 10.224.1.5:8080");
  node_.network_condition = {.holds = false};
  EXPECT_EQ(listing(), "10.0.0.1:31000 ");
}

TEST_F(OneBackend, IsAtItsOwnAddressIfItLacksAHostPort) {
  pod_.meta.annotations.clear();
  EXPECT_THAT(listing(), testing::HasSubstr("has no host port"));
  set_network("overlay");
  EXPECT_EQ(listing(), "10.224.1.5:8080 ");
  service_ = web_service("9090");
  EXPECT_EQ(listing(), "10.224.1.5:9090 ");
  pod_.status.pod_ip.clear();
  EXPECT_EQ(listing(), "");
}

TEST_F(OneBackend, IsOnlyAtItsHostPortUnlessTheNetworksAreMixed) {
  set_network("routed");
  service_.meta.labels.emplace(contract::kMixedNetworksLabel, "true");
  const Json metadata(plan(false).slices.begin()->second["metadata"]);
  EXPECT_FALSE(metadata["labels"][contract::kMixedNetworksLabel]);
  EXPECT_EQ(metadata["annotations"].size(), 1U);
}

TEST_F(OneBackend, HasItsZoneAndTheHintsThatTheServiceAsksFor) {
  node_.meta.labels.emplace(kZoneLabel, "east");
  EXPECT_EQ(endpoint()["zone"].text(), "east");
  EXPECT_FALSE(endpoint()["hints"]);
  const std::string without_hints = decode_slice(slice()).content;
  service_ = web_service("8080", ", 'trafficDistribution': 'PreferClose'");
  EXPECT_EQ(endpoint()["hints"], json("{'forZones': [{'name': 'east'}]}"));
  EXPECT_NE(decode_slice(slice()).content, without_hints);
  service_ = web_service("8080", ", 'trafficDistribution': 'PreferSameNode'");
  node_.meta.labels.clear();
  EXPECT_EQ(endpoint()["hints"], json("{'forNodes': [{'name': 'a'}]}"));
}

TEST_F(OneBackend, IsListedTwiceForGoodOnlyWithHostPortEndpointsAndAnAddressOfItsOwn) {
  EXPECT_FALSE(plan().double_listing);
  mode_ = {"bridge", true};
  EXPECT_THAT(plan(false).double_listing.value_or(""), testing::HasSubstr("may not reach"));
  pod_.spec.host_network = true;
  EXPECT_FALSE(plan(false).double_listing);
}

}  // namespace
}  // namespace minion::scheduler
