#include "scheduler/policies/policy_publisher.h"

#include "common/base/backoff.h"
#include "common/base/encoding.h"
#include "common/contract/names.h"

namespace minion::scheduler {
namespace {

// A new minion has said whether it enforces policies long before it has been seen twice.
constexpr Duration kBetweenMinionReviews = 5s;

std::string digest_of(JsonView shard) {
  const JsonView data = shard["data"];
  return sha256_hex(Json::array({data["version"], data["complete"], data["members"]}).dump());
}

}  // namespace

PolicyPublisher::PolicyPublisher(kube::Client& client, kube::EventRecorder& events,
                                 const kube::Informer<Pod>& pods, const kube::Informer<Node>& nodes)
    : client_(client),
      events_(events),
      nodes_(nodes),
      index_(pods.objects(), nodes.objects()),
      policies_(
          client, {.path = network::kPoliciesPath, .page_size = 500}, decode_policy_groups,
          [this](const auto& before, const auto& after) { changed(before, after); },
          [this] { wakeup_.notify(); }),
      shards_(
          client,
          {.path = network::shards_path(),
           .label_selector = std::string(network::kGroupLabel),
           .page_size = 500},
          decode_published,
          // One that somebody else has changed is mended, and one that no policy names is removed.
          [this](const auto& before, const auto& after) {
            index_.mark((after ? after : before)->group);
            wakeup_.notify();
          },
          [this] { wakeup_.notify(); }),
      publishing_(client.loop(), publish_due()),
      warning_(client.loop(), warn_for_silent_minions()) {
  index_.mark(network::group_of_other_networks());
}

PolicyPublisher::PublishedShard PolicyPublisher::decode_published(JsonView config_map) {
  const kube::Meta meta = kube::decode_meta(config_map);
  return {{meta.ns, meta.name, meta.uid},
          GroupId(meta.label(network::kGroupLabel)),
          digest_of(config_map)};
}

void PolicyPublisher::namespace_changed(const std::string& name, std::optional<StringMap> labels) {
  index_.change_namespace(name, std::move(labels));
  wakeup_.notify();
}

std::vector<std::string> PolicyPublisher::problems() const {
  return {policies_.problem(), shards_.problem(), write_warning_.problem(),
          silent_warning_.problem()};
}

Task<> PolicyPublisher::publish_due() {
  Loop& loop = client_.loop();
  while (!policies_.synced() || !shards_.synced()) co_await wakeup_.wait();
  Random random = loop.make_random();
  Backoff backoff(250ms, 10s);
  for (;;) {
    const std::optional<GroupId> group = index_.take_due();
    if (!group) {
      co_await wakeup_.wait();
      continue;
    }
    const Result<> published = co_await publish(*group);
    if (published) {
      write_warning_.clear();
      backoff.reset();
      continue;
    }
    index_.mark(*group);
    if (!kube::is_connection_failure(published.error())) {
      write_warning_.report(
          fmt::format("cannot publish the addresses that a NetworkPolicy selects: {}",
                      published.error().message));
    }
    co_await sleep(loop, backoff.next(random));
  }
}

// A member that moves to another shard is in its new one before it leaves the old. The watch may be
// behind a write of ours, but it then has the group looked at again.
Task<Result<>> PolicyPublisher::publish(GroupId group) {
  const TimePoint begun = Clock::now();
  const std::optional<GroupIndex::Plan> plan = index_.plan(group);
  std::map<std::string, Json> wanted;
  if (plan) wanted = network::encode_shards(group, plan->members, plan->complete);
  std::vector<const Json*> missing;
  std::vector<std::pair<std::string, const Json*>> outdated;
  std::vector<std::string> surplus;
  for (const auto& [name, shard] : wanted) {
    const auto present = shards_.find(fmt::format("{}/{}", contract::kNetworkNamespace, name));
    if (!present) missing.push_back(&shard);
    if (present && present->digest != digest_of(shard)) outdated.emplace_back(name, &shard);
  }
  const std::string prefix = network::shard_key_prefix(group);
  for (auto each = shards_.objects().lower_bound(prefix);
       each != shards_.objects().end() && each->first.starts_with(prefix); ++each) {
    if (!wanted.contains(each->second->meta.name)) surplus.push_back(each->second->meta.name);
  }
  // Planning takes at most half of the loop's time.
  co_await sleep(client_.loop(), Clock::now() - begun);

  for (const Json* shard : missing) {
    const auto created = co_await client_.create(network::shards_path(), *shard);
    if (!created && !created.error().is(kube::Reason::kConflict)) co_return fail(created.error());
  }
  for (const auto& [name, shard] : outdated) {
    const auto replaced = co_await client_.replace(network::shards_path(name), *shard);
    if (!replaced && !replaced.error().is(kube::Reason::kNotFound))
      co_return fail(replaced.error());
  }
  const Json no_options = Json::object();
  for (const std::string& name : surplus) {
    const auto removed = co_await client_.remove(network::shards_path(name), no_options);
    if (!removed && !removed.error().is(kube::Reason::kNotFound)) co_return fail(removed.error());
  }
  co_return Result<>();
}

std::set<std::string> PolicyPublisher::find_silent_minions() const {
  std::set<std::string> silent;
  if (policies_.objects().empty()) return silent;
  for (const auto& [name, node] : nodes_.objects()) {
    const StringMap& annotations = node->meta.annotations;
    const bool has_minion = annotations.contains(contract::kSchedulerAnnotation)
                                ? annotations.contains(contract::kPodNetworkAnnotation)
                                : node->has_minion_version;
    if (has_minion && node->ready && !node->policy_condition) silent.insert(name);
  }
  return silent;
}

Task<> PolicyPublisher::warn_for_silent_minions() {
  std::set<std::string> silent_before;
  std::set<kube::Uid> warned;
  for (;;) {
    co_await sleep(client_.loop(), kBetweenMinionReviews);
    std::set<std::string> silent = find_silent_minions();
    std::vector<std::string> lasting;
    std::ranges::set_intersection(silent, silent_before, std::back_inserter(lasting));
    silent_before = std::move(silent);
    if (lasting.empty()) {
      silent_warning_.clear();
      warned.clear();
      continue;
    }
    const std::string why = fmt::format(
        "NetworkPolicies are not enforced on {}, whose minion is too old; run `minion-scheduler "
        "roll`",
        count_nodes(lasting.size(), lasting.front()));
    silent_warning_.report(why);
    for (const auto& [key, policy] : policies_.objects()) {
      if (!warned.insert(policy->meta.uid).second) continue;
      events_.warning(network::Policy{.meta = policy->meta}.reference(), network::kNotEnforced,
                      why);
    }
  }
}

}  // namespace minion::scheduler
