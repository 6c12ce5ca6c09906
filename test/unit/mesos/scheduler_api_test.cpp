// The decoders are run on traffic that was recorded from a real master.
#include "common/mesos/scheduler_api.h"

#include "common/base/files.h"
#include "common/base/strings.h"
#include "support/results.h"

namespace minion::mesos {
namespace {

template <class Event>
std::vector<Event> recorded_events(const std::string& file) {
  std::vector<Event> events;
  for (const std::string& line :
       split(read_file("test/standin/recordings/" + file).value(), '\n')) {
    const Json record = Json::parse(line).value_or(Json());
    if (record["from"].text() != "master" || record["kind"].text() != "event") continue;
    const SchedulerEvent event = decode_scheduler_event(record["body"]);
    if (const auto* wanted = std::get_if<Event>(&event)) events.push_back(*wanted);
  }
  return events;
}

Offer first_recorded_offer() {
  return recorded_events<event::Offers>("01-subscribe-offers.jsonl").at(0).offers.at(0);
}

TEST(SchedulerApi, ReadsAnOfferWithReservedAndUnreservedResources) {
  const Offer offer = first_recorded_offer();
  EXPECT_EQ(offer.role, "k8s");
  const Amounts unreserved = offer.resources.available_to({"*"});
  EXPECT_EQ(unreserved.cpu, Millicpu(2000));
  EXPECT_EQ(unreserved.memory, mebibytes(2048));
  EXPECT_EQ(unreserved.ports.str(), "31000-31099, 31200-31299");
  EXPECT_EQ(offer.resources.available_to({"k8s"}).cpu, Millicpu(1000));
  EXPECT_EQ(offer.resources.available_to({"other"}), Amounts());
}

TEST(SchedulerApi, ReadsTheOtherEvents) {
  EXPECT_EQ(recorded_events<event::Rescind>("01-subscribe-offers.jsonl").at(0).offer.str(),
            "88cdc7bb-be36-402a-a537-97429ceca93a-O3");
  EXPECT_EQ(recorded_events<event::Update>("02-launch-lifecycle.jsonl").at(0).status.uuid.size(),
            16U);
  EXPECT_FALSE(recorded_events<event::Failure>("02-launch-lifecycle.jsonl").at(0).executor.empty());
  EXPECT_EQ(recorded_events<event::Error>("04-failover-reconcile.jsonl").at(0).message,
            "Framework failed over");
}

TEST(SchedulerApi, SubscribesSuppressedAndWithItsIdInBothPlaces) {
  const Json call = encode_subscription({FrameworkId("f"), "name", "root", "me", {"*", "big"}, 1h});
  EXPECT_EQ(call["subscribe"]["framework_info"]["principal"].text(), "me");
  EXPECT_EQ(call["framework_id"]["value"].text(), "f");
  EXPECT_EQ(call["subscribe"]["framework_info"]["id"]["value"].text(), "f");
  EXPECT_EQ(call["subscribe"]["suppressed_roles"].dump(), R"(["*","big"])");
}

TEST(Resources, SurviveEncodingWhateverIsTaken) {
  Resources left = first_recorded_offer().resources;
  const Resources all = left;
  Amounts wanted{Millicpu(1001), mebibytes(100)};
  wanted.ports.add(31050);
  Resources taken = left.take(wanted, {"k8s", "*"});
  EXPECT_EQ(taken.total(), wanted);
  EXPECT_EQ(taken.available_to({"*"}).cpu, Millicpu(1));
  EXPECT_EQ(decode_resources(encode_resources(taken)), taken);
  taken.add(decode_resources(encode_resources(left)));
  EXPECT_EQ(taken, all);
}

TEST(Resources, LeaveOutWhatAPodCannotUse) {
  const Resources resources = decode_resources(*Json::parse(R"([
      {"name": "cpus", "scalar": {"value": 0.3}},
      {"name": "cpus", "scalar": {"value": 4}, "revocable": {}},
      {"name": "mem", "scalar": {"value": 99.9}},
      {"name": "disk", "scalar": {"value": 10}, "disk": {"persistence": {"id": "v"}}},
      {"name": "zones", "set": {"item": ["a"]}}])"));
  EXPECT_EQ(resources.total(), (Amounts{Millicpu(300), mebibytes(99)}));
}

TEST(PortSet, JoinsAndSplitsRanges) {
  PortSet ports;
  EXPECT_EQ(ports.str(), "none");
  ports.add({5, 9});
  ports.add({1, 3});
  ports.add(4);
  EXPECT_EQ(ports.str(), "1-9");
  EXPECT_TRUE(ports.remove(2));
  EXPECT_FALSE(ports.remove(2));
  EXPECT_EQ(ports.str(), "1, 3-9");
}

}  // namespace
}  // namespace minion::mesos
