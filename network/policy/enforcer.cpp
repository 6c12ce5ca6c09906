#include "network/policy/enforcer.h"

#include <algorithm>
#include <cerrno>

#include "common/base/backoff.h"
#include "common/base/files.h"
#include "common/base/within.h"

namespace minion::network {
namespace {

constexpr Bytes kMostOfLargePolicies = mebibytes(8);
constexpr Duration kLongestCatchUp = 2s;
// Nothing tells when a group has become overdue.
constexpr Duration kBetweenReviews = 30s;
constexpr std::size_t kMostPoliciesWarned = 100;

const char* checkpoint_key(Direction direction) {
  return direction == Direction::kIngress ? "ingress" : "egress";
}

Task<Result<>> next_news(Condition& news) {
  co_await news.wait();
  co_return Result<>();
}

}  // namespace

PolicyEnforcer::PolicyEnforcer(kube::Client& client, kube::EventRecorder& events, Settings settings,
                               Callback on_change)
    : client_(client),
      events_(events),
      settings_(std::move(settings)),
      on_change_(std::move(on_change)),
      kernel_(client.loop(), [this] { changed_.notify(); }),
      groups_(client, [this] { hear_news(); }),
      policies_(
          client, {.path = kPoliciesPath}, [](JsonView json) { return decode_policy(json); },
          [this](const auto& /*before*/, const auto& /*after*/) { hear_news(); },
          [this] { hear_news(); }),
      job_(client.loop(), maintain()) {
  policies_.bound(kMostOfLargePolicies, held_size, cut_down);
}

void PolicyEnforcer::hear_news() {
  news_.notify_all();
  changed_.notify();
}

void PolicyEnforcer::set_pods(std::vector<LocalPod> pods, bool complete) {
  // A pod that is being admitted has no address here yet.
  std::erase_if(admitted_, [&](const auto& entry) {
    const auto pod = std::ranges::find(pods, entry.first, &LocalPod::uid);
    return pod == pods.end() || pod->address == entry.second.address;
  });
  if (pods == pods_ && (pods_complete_ || !complete)) return;
  pods_ = std::move(pods);
  pods_complete_ = pods_complete_ || complete;
  changed_.notify();
}

std::vector<LocalPod> PolicyEnforcer::all_pods() const {
  std::vector<LocalPod> all;
  std::set<Ipv4> readmitted;
  for (const auto& [uid, pod] : admitted_) {
    all.push_back(pod);
    readmitted.insert(pod.address);
  }
  for (const LocalPod& pod : pods_) {
    if (pod.address != Ipv4() && !readmitted.contains(pod.address)) all.push_back(pod);
  }
  return all;
}

Task<Result<>> PolicyEnforcer::admit(LocalPod pod) {
  if (!settings_.enforces) co_return Result<>();
  // If the API server does not answer, the policies that were last known apply.
  auto asking = within(client_.loop(), kLongestCatchUp, catch_up(pod.ns));
  const auto caught_up = co_await asking;
  if (caught_up && !*caught_up && caught_up->error().is(kube::Reason::kForbidden)) {
    co_return fail(caught_up->error(), "cannot read its NetworkPolicies; apply Minion's rbac.yaml");
  }
  std::erase_if(admitted_, [&](const auto& entry) { return entry.second.address == pod.address; });
  admitted_[pod.uid] = pod;
  if (!is_informed()) co_return co_await hold(pod);
  const Result<> enforced = co_await enforce();
  // The policies' events say that a host without nft does not enforce them.
  if (enforced || enforced.error().is_errno(ENOENT)) co_return Result<>();
  if (enforced.error().is_errno(EAGAIN)) co_return co_await hold(pod);
  if (policies_that_select(policies_.objects(), pod).empty()) co_return Result<>();
  co_return fail(enforced.error(), "cannot enforce its NetworkPolicies");
}

// The watch of pods may be ahead of the watch of policies, so a pod could otherwise start before a
// policy that was created before it.
Task<Result<>> PolicyEnforcer::catch_up(std::string ns) {
  std::vector<kube::Meta> listed;
  const std::function<void(JsonView)> note = [&listed](JsonView object) {
    const kube::Meta meta = kube::decode_meta(object);
    listed.push_back(
        {.ns = meta.ns, .name = meta.name, .uid = meta.uid, .generation = meta.generation});
  };
  auto listing =
      client_.list(kube::object_path("apis/networking.k8s.io/v1", "networkpolicies", ns),
                   "application/json;as=PartialObjectMetadataList;g=meta.k8s.io;v=v1", note);
  const auto answer = co_await listing;
  if (!answer) co_return fail(answer.error());
  const auto is_known = [this](const kube::Meta& meta) {
    const auto known = policies_.find(meta.key());
    return known && known->meta.uid == meta.uid && known->generation >= meta.generation;
  };
  while (!policies_.synced() || !std::ranges::all_of(listed, is_known)) co_await news_.wait();
  co_return Result<>();
}

Task<Result<>> PolicyEnforcer::hold(LocalPod pod) {
  const auto permit = co_await one_writer_.acquire();
  const Json saved = read_file(settings_.checkpoint).and_then(Json::parse).value_or(Json());
  for (const Direction direction : kDirections) {
    bool isolated = std::ranges::count(saved[checkpoint_key(direction)].strings(), pod.ns) > 0;
    if (policies_.synced()) {
      isolated = std::ranges::any_of(
          policies_that_select(policies_.objects(), pod),
          [&](const Policy* each) { return each->rules[direction].has_value(); });
    }
    if (!isolated) continue;
    const Result<> held = co_await kernel_.hold(pod.address, direction);
    if (!held && !held.error().is_errno(ENOENT)) {
      co_return fail(held.error(), "cannot enforce its NetworkPolicies");
    }
  }
  changed_.notify();
  co_return Result<>();
}

Task<> PolicyEnforcer::maintain() {
  Loop& loop = client_.loop();
  Random random = loop.make_random();
  Backoff backoff(250ms, 30s);
  for (Duration rest = 1s;;) {
    co_await changed_.wait_at_most(loop, rest);
    rest = is_informed() ? kBetweenReviews : 1s;
    if (!is_informed()) {
      const std::string& problem = policies_.problem();
      if (problem.empty() || !settings_.enforces) continue;
      problem_ = "the node cannot follow the NetworkPolicies: " + problem;
      on_change_();
      continue;
    }
    const Duration cpu_before = loop.cpu_time();
    if (settings_.enforces) save_checkpoint();
    const Result<> enforced = co_await enforce();
    if (enforced) {
      backoff.reset();
    } else {
      rest = backoff.next(random);
    }
    // Gathers a burst of changes, and leaves most of the loop's time to other work.
    co_await sleep(loop, std::clamp<Duration>(4 * (loop.cpu_time() - cpu_before), 20ms, 500ms));
  }
}

CompiledPolicies PolicyEnforcer::compile() {
  CompiledPolicies compiled =
      compile_policies(policies_.objects(), all_pods(),
                       [this](const GroupId& group) { return groups_.size_of(group); });
  if (!compiled.chains.empty()) {
    compiled.groups.insert(group_of_other_networks());
    compiled.wanted_groups.insert(group_of_other_networks());
  }
  groups_.want(compiled.wanted_groups);
  return compiled;
}

// It fails with EAGAIN if an earlier executor's rules must stay until the groups have been listed.
Task<Result<>> PolicyEnforcer::enforce() {
  const auto permit = co_await one_writer_.acquire();
  Loop& loop = client_.loop();
  CompiledPolicies compiled;
  if (settings_.enforces) {
    compiled = compile();
    // Without its group a changed rule would keep out even those that it allowed before.
    const TimePoint deadline = groups_.awaited_until();
    if (loop.now() < deadline) {
      while (loop.now() < std::min(deadline, groups_.awaited_until())) {
        auto waiting = within(loop, deadline - loop.now(), next_news(news_));
        co_await waiting;
      }
      compiled = compile();
    }
    if (!groups_.is_current() && kernel_.has_unknown_table()) {
      co_return fail(Error{"the addresses that they select are not known yet", errno_code(EAGAIN)});
    }
  }
  PolicyTable table{std::move(compiled.chains), std::move(compiled.chain_of_pod)};
  for (const GroupId& group : compiled.groups) table.groups[group] = groups_.members_of(group);
  Result<> written;
  if (settings_.owns_tables()) written = co_await kernel_.write(std::move(table));

  const std::string failure =
      written ? settings_.shortcoming() : "its rules cannot be written: " + written.error().message;
  for (const LocalPod& pod : failure.empty() ? std::vector<LocalPod>() : all_pods()) {
    for (const Policy* policy : policies_that_select(policies_.objects(), pod)) {
      compiled.refusals.try_emplace(policy->meta.key(), failure);
    }
  }
  report(std::move(compiled.refusals));
  co_return written;
}

void PolicyEnforcer::report(StringMap refusals) {
  std::size_t warned = 0;
  for (const auto& [key, why] : refusals) {
    const auto policy = policies_.find(key);
    const auto earlier = refusals_.find(key);
    if (!policy || (earlier != refusals_.end() && earlier->second == why)) continue;
    if (++warned > kMostPoliciesWarned) break;
    log::warning("NetworkPolicy {}: {}", key, why);
    events_.warning(policy->reference(), kNotEnforced, why);
  }
  refusals_ = std::move(refusals);
  // Anyone may read it in the scheduler's health, so it names no policy.
  const std::string problem =
      refusals_.empty() ? ""
                        : "a NetworkPolicy has a NotEnforced event: " + refusals_.begin()->second;
  if (std::exchange(problem_, problem) != problem) on_change_();
}

void PolicyEnforcer::save_checkpoint() {
  Json json = Json::object({{"version", 1}});
  for (const Direction direction : kDirections) {
    std::vector<std::string> namespaces;
    for (const auto& [key, policy] : policies_.objects()) {
      const bool is_new = namespaces.empty() || namespaces.back() != policy->meta.ns;
      if (is_new && policy->rules[direction]) namespaces.push_back(policy->meta.ns);
    }
    json.set(checkpoint_key(direction), namespaces);
  }
  std::string text = json.dump();
  if (text == saved_) return;
  const Result<> written = make_directories(parent_path(settings_.checkpoint)).and_then([&] {
    return replace_file(settings_.checkpoint, text);
  });
  if (!written) log::warning("{}", written.error().message);
  saved_ = std::move(text);
}

}  // namespace minion::network
