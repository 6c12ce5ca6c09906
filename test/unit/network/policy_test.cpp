#include <algorithm>

#include <gmock/gmock.h>

#include "network/policy/scripts.h"

namespace minion::network {
namespace {

using testing::AllOf;
using testing::ElementsAre;
using testing::HasSubstr;
using testing::IsEmpty;
using testing::Key;
using testing::Not;
using testing::SizeIs;

// `spec` is the inside of a JSON object, with single quotes.
Policy policy_with(std::string spec, const std::string& ns = "x", const std::string& name = "p") {
  std::ranges::replace(spec, '\'', '"');
  return decode_policy(
      Json::object({{"metadata", Json::object({{"namespace", ns}, {"name", name}})},
                    {"spec", Json::parse("{" + spec + "}").value()}}));
}

std::string ingress_from(const std::string& peers, const std::string& more = "") {
  return "'policyTypes': ['Ingress'], 'ingress': [{'from': [" + peers + "]" + more + "}]";
}

PolicyRule rule_from(const std::string& peers, const std::string& ns = "x") {
  return policy_with(ingress_from(peers), ns).rules[Direction::kIngress].value().at(0);
}

class Compiling : public testing::Test {
 protected:
  void add(const std::string& ns, const std::string& name, const std::string& spec) {
    policies_[ns + "/" + name] = std::make_shared<const Policy>(policy_with(spec, ns, name));
  }

  Ipv4 add_pod(const std::string& ns, std::vector<kube::ContainerPort> ports = {}) {
    const Ipv4 address{0x0af40102 + static_cast<std::uint32_t>(pods_.size())};
    pods_.push_back({.ns = ns, .ports = std::move(ports), .address = address});
    return address;
  }

  CompiledPolicies compile(Bytes memory = kPolicyMemory) const {
    return compile_policies(
        policies_, pods_, [this](const GroupId&) { return size_; }, memory);
  }

  static std::string rules_of(const CompiledPolicies& compiled, Ipv4 pod) {
    return compiled.chains.at(compiled.chain_of_pod[Direction::kIngress].at(pod));
  }

  Policies policies_;
  std::vector<LocalPod> pods_;
  GroupSize size_;
};

TEST(Policy, ABlockIsWhatItsExceptionsLeave) {
  const auto ranges = [](const std::string& block) {
    std::vector<std::string> texts;
    for (const auto& [first, last] : rule_from("{'ipBlock': {" + block + "}}").ranges) {
      texts.push_back(fmt::format("{}-{}", first, last));
    }
    return texts;
  };
  EXPECT_THAT(ranges("'cidr': '0.0.0.0/0', 'except': ['255.0.0.0/8', '10.1.0.0/16', '10.0.0.0/8', "
                     "'0.0.0.0/32']"),
              ElementsAre("0.0.0.1-9.255.255.255", "11.0.0.0-254.255.255.255"));
  EXPECT_THAT(ranges("'cidr': '10.0.0.0/24', 'except': ['10.0.0.0/25', '10.0.0.128/25']"),
              IsEmpty());
  EXPECT_THAT(ranges("'cidr': '::/0'"), IsEmpty());
  // An exception that cannot be read must not be taken for none.
  EXPECT_THAT(ranges("'cidr': '10.0.0.0/8', 'except': ['10.x.0.0/16']"), IsEmpty());
  EXPECT_THAT(ranges("'cidr': '010.0.00.0/08', 'except': ['10.0128.0.0/9']"),
              ElementsAre("10.0.0.0-10.127.255.255"));
}

TEST(Policy, APeerOfAnUnknownKindAllowsNobody) {
  const PolicyRule rule = rule_from("{'serviceAccountSelector': {}}");
  EXPECT_THAT(rule.ranges, IsEmpty());
  EXPECT_THAT(rule.groups, IsEmpty());
}

// Nodes and schedulers of different releases must agree on these.
TEST(Policy, AGroupsIdSaysWhatItSelectsAndNeverChanges) {
  const auto id = [](const std::string& peer, const std::string& ns) {
    return rule_from(peer, ns).groups.at(0).str();
  };
  const std::string own = "{'podSelector': {'matchLabels': {'a': '1', 'b': '2'}}}";
  const std::string anywhere =
      "{'namespaceSelector': {}, 'podSelector': {'matchLabels': {'a': '1'}}}";
  EXPECT_EQ(id(own, "x"), "pods9292c446e665568e0608927c");
  EXPECT_EQ(id(own, "x"), id("{'podSelector': {'matchLabels': {'b': '2', 'a': '1'}}}", "x"));
  EXPECT_NE(id(own, "x"), id(own, "y"));
  EXPECT_EQ(id(anywhere, "x"), id(anywhere, "y"));
}

TEST(Policy, OneWithTooManyGroupsOnlyIsolates) {
  std::string peers = "{'podSelector': {}}";
  for (std::size_t i = 0; i < kMostGroupsOfAPolicy; ++i) {
    peers += fmt::format(", {{'podSelector': {{'matchLabels': {{'n': '{}'}}}}}}", i);
  }
  const Policy policy = policy_with(ingress_from(peers));
  EXPECT_TRUE(policy.too_large);
  EXPECT_THAT(policy.rules[Direction::kIngress].value(), IsEmpty());
  EXPECT_FALSE(policy.rules[Direction::kEgress]);
}

TEST(Shards, HoldEveryMemberOnceAndOneMoreChangesOneOfThem) {
  const GroupId group("ports1");
  Members members;
  for (std::uint32_t i = 0; i < 2500; ++i) members.push_back({{0x0ae00000 + i * 256}, 80});
  const std::map<std::string, Json> before = encode_shards(group, members, true);
  Members decoded;
  for (const auto& [name, json] : before) {
    const Shard shard = decode_shard(json);
    EXPECT_EQ(shard.group, group);
    EXPECT_LT(shard.members.size(), kMembersOfAShard);
    decoded.insert(decoded.end(), shard.members.begin(), shard.members.end());
  }
  std::ranges::sort(decoded);
  EXPECT_EQ(decoded, members);

  members.push_back({{0x0b000001}, 80});
  EXPECT_EQ(
      std::ranges::count_if(encode_shards(group, members, true),
                            [&](const auto& each) { return before.at(each.first) != each.second; }),
      1);
  EXPECT_THAT(encode_shards(group, {}, true), SizeIs(1));
}

TEST_F(Compiling, PodsWithTheSamePoliciesShareAChainAndOthersHaveNone) {
  add("x", "web", ingress_from("{'podSelector': {}}"));
  const Ipv4 first = add_pod("x");
  const Ipv4 second = add_pod("x");
  add_pod("x-y");
  const CompiledPolicies compiled = compile();
  EXPECT_THAT(compiled.chains, SizeIs(1));
  EXPECT_THAT(compiled.chain_of_pod[Direction::kIngress], ElementsAre(Key(first), Key(second)));
  EXPECT_THAT(compiled.chain_of_pod[Direction::kEgress], IsEmpty());
  EXPECT_THAT(compiled.refusals, IsEmpty());
}

TEST_F(Compiling, NoTextOfAUsersReachesARule) {
  add("x", "evil",
      ingress_from("{'podSelector': {'matchLabels': {'evil': 'evil'}}}",
                   ", 'ports': [{'port': 'evil'}, {'protocol': 'evil', 'port': 1}]"));
  add_pod("x", {{.name = "evil", .container_port = 8080}});
  std::string all;
  for (const auto& [name, rules] : compile().chains) all += name + rules;
  EXPECT_THAT(all, AllOf(HasSubstr("tcp dport 8080 accept"), Not(HasSubstr("evil")),
                         Not(HasSubstr("dport 1 "))));
}

TEST_F(Compiling, TheNamespaceThatTakesTheMostIsCutOffAndNoOther) {
  add("modest", "web", ingress_from("{'podSelector': {}}"));
  add("greedy", "web", ingress_from("{'podSelector': {}}, {'namespaceSelector': {}}"));
  const Ipv4 greedy = add_pod("greedy");
  const Ipv4 modest = add_pod("modest");
  size_.members = 3000;
  const CompiledPolicies compiled = compile(mebibytes(1));
  EXPECT_EQ(rules_of(compiled, greedy), "drop\n");
  EXPECT_THAT(rules_of(compiled, modest), HasSubstr("accept"));
  EXPECT_THAT(compiled.refusals, ElementsAre(Key("greedy/web")));
  EXPECT_THAT(compiled.groups, SizeIs(1));
  EXPECT_THAT(compiled.wanted_groups, SizeIs(3));
}

TEST_F(Compiling, AGroupThatIsNotKnownIsReportedOnItsPolicy) {
  add("x", "by-label", ingress_from("{'podSelector': {}}"));
  add("x", "by-block", ingress_from("{'ipBlock': {'cidr': '10.0.0.0/8'}}"));
  add_pod("x");
  size_.problem = "it is late";
  EXPECT_THAT(compile().refusals,
              ElementsAre(testing::Pair("x/by-label", HasSubstr("because it is late"))));
}

TEST_F(Compiling, AGroupThatManyNamespacesNameCountsOnce) {
  size_.members = 10'000;
  for (int number = 0; number < 100; ++number) {
    add(std::to_string(number), "from-all", ingress_from("{'namespaceSelector': {}}"));
    add_pod(std::to_string(number));
  }
  EXPECT_THAT(compile().refusals, IsEmpty());
  EXPECT_THAT(compile().groups, SizeIs(1));
}

PolicyTable table_with(std::uint32_t members, const std::string& chain) {
  Members addresses;
  for (std::uint32_t i = 0; i < members; ++i) addresses.push_back({{0x0ae00000 + i}});
  PolicyTable table{.chains = {{chain, "drop\n"}},
                    .groups = {{GroupId("pods1"), std::make_shared<const Members>(addresses)}}};
  table.chain_of_pod[Direction::kIngress][{0x0af40102}] = chain;
  return table;
}

TEST(PolicyScripts, ANewTableIsFilledInSmallStepsAndTakesOverInOne) {
  const Scripts scripts = replace_scripts(kPolicyTables[1], table_with(10'000, "pod_1"));
  ASSERT_THAT(scripts, SizeIs(3));
  EXPECT_THAT(scripts[0] + scripts[1],
              AllOf(Not(HasSubstr("hook")), Not(HasSubstr(kPolicyTables[0]))));
  EXPECT_THAT(scripts[2],
              AllOf(HasSubstr("hook forward"), HasSubstr("delete table ip minion-policy-a")));
}

TEST(PolicyScripts, AChangeWritesOnlyTheDifference) {
  const PolicyTable before = table_with(10'000, "pod_1");
  EXPECT_THAT(change_scripts("t", before, table_with(10'000, "pod_1")), IsEmpty());
  EXPECT_THAT(change_scripts("t", before, table_with(9'999, "pod_1")),
              ElementsAre("delete element ip t pods1 {\n10.224.39.15,\n}\n"));
  EXPECT_THAT(change_scripts("t", before, table_with(10'000, "pod_2")),
              ElementsAre(HasSubstr("10.244.1.2 : goto pod_2"), "delete chain ip t pod_1\n"));
}

}  // namespace
}  // namespace minion::network
