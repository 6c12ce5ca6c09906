#include "scheduler/doctor/survey.h"

#include <algorithm>

#include "common/kube/access.h"
#include "scheduler/web/port.h"

namespace minion::scheduler::doctor {
namespace {

// A large cluster's lists take a while.
constexpr Duration kTimeToList = 2min;

}  // namespace

Survey::Survey(Options options)
    : options_(std::move(options)),
      master_(loop_, master_finder(loop_, options_.masters), options_.masters.credentials) {}

const Result<std::vector<mesos::Agent>>& Survey::agents() {
  if (agents_) return *agents_;
  // After a failure the client turns to the next master.
  Result<std::vector<mesos::Agent>> agents = fail("there is no master");
  for (std::size_t tries = 0; !agents && tries < options_.masters.location.hosts.size(); ++tries)
    agents = wait_for(loop_, master_.get_agents(), kTimeToList);
  if (agents) {
    is_on_an_agent_ = std::ranges::any_of(*agents, is_own_address, &mesos::Agent::ip);
    std::erase_if(*agents, [&](const mesos::Agent& agent) {
      return !options_.settings.agent_selector.matches(agent.attributes);
    });
    std::ranges::sort(*agents, {}, &mesos::Agent::hostname);
  }
  return agents_.emplace(std::move(agents));
}

// Without a route to the master, choose_addresses() would wait for one.
Result<Addresses> Survey::own_addresses() {
  return agents().and_then([&](const auto& /*agents*/) { return choose_addresses(options_); });
}

std::string Survey::why_agents_cannot_reach(const std::string& host) {
  const std::vector<Ipv4> addresses = look_up(host);
  if (addresses.empty())
    return host.find(':') == std::string::npos ? "DNS does not know that name" : "";
  const auto is_elsewhere = [](const mesos::Agent& agent) {
    return agent.connected && !is_own_address(agent.ip);
  };
  return addresses.front().is_loopback() && agents() && std::ranges::any_of(*agents(), is_elsewhere)
             ? "that is a loopback address"
             : "";
}

const Result<std::string>& Survey::user() {
  if (user_) return *user_;
  auto config = kube::load_kubeconfig(options_.kubeconfig);
  if (!config) return user_.emplace(fail(config.error()));
  operation_.emplace(loop_, std::move(*config), options_.settings.scheduler_name);
  const auto identity =
      wait_for(loop_, kube::review(api(), "authentication.k8s.io", "SelfSubjectReview", {}), 30s);
  if (!identity) return user_.emplace(fail(identity.error()));
  // The server answers a review from its memory, even while etcd is down.
  const auto stored = wait_for(loop_, api().revision(Clock::now()), 30s);
  if (!stored && kube::is_transient(stored.error())) {
    return user_.emplace(
        fail("the API server at {} cannot read its data: {}; check that etcd runs and has a quorum",
             api().config().server, stored.error().message));
  }
  return user_.emplace((*identity)["userInfo"]["username"].string());
}

template <class T>
Result<T> Survey::noting_outage(Result<T> answer) {
  if (!answer && !outage_ && kube::is_transient(answer.error())) outage_ = answer.error();
  return answer;
}

Result<Json> Survey::get(const std::string& path) {
  if (!user()) return fail(user().error());
  return noting_outage(wait_for(loop_, api().get(path)));
}

Result<std::vector<Json>> Survey::list(const std::string& path, const std::string& query) {
  if (!user()) return fail(user().error());
  std::vector<Json> all;
  const auto take = [&](JsonView object) { all.emplace_back(object); };
  return noting_outage(wait_for(loop_, operation_->for_each(path, query, take), kTimeToList))
      .map([&] { return std::move(all); });
}

const Result<std::vector<Node>>& Survey::nodes() {
  if (nodes_) return *nodes_;
  if (!user()) return nodes_.emplace(fail(user().error()));
  return nodes_.emplace(noting_outage(wait_for(loop_, operation_->our_nodes(), kTimeToList)));
}

Result<std::vector<Subnet>> Survey::service_ranges() {
  const auto objects = list("/apis/networking.k8s.io/v1/servicecidrs");
  if (!objects) return fail(objects.error());
  std::vector<Subnet> ranges;
  for (const Json& object : *objects) {
    for (const std::string& text : object["spec"]["cidrs"].strings()) {
      if (const auto range = Subnet::parse(text)) ranges.push_back(*range);
    }
  }
  return ranges;
}

const Result<Leader>& Survey::last_leader() {
  // This is many renewals of the Lease, and leaves room for clocks that differ a little.
  constexpr Duration kLongestSilence = 30s;
  if (leader_) return *leader_;
  if (!user()) return leader_.emplace(fail(user().error()));
  const Result<Leader>& leader = leader_.emplace(wait_for(loop_, operation_->last_leader()));
  scheduler_runs_ = leader && parse_time(leader->renewed) > WallClock::now() - kLongestSilence;
  return leader;
}

bool Survey::scheduler_runs() {
  return last_leader() && scheduler_runs_;
}

const Result<Json>& Survey::status() {
  if (status_) return *status_;
  if (!last_leader()) return status_.emplace(fail(last_leader().error()));
  const std::string path =
      fmt::format("{}?filter=unfit&limit={}", kStatusPath, Selection::kLargestPage);
  return status_.emplace(wait_for(loop_, operation_->ask_leader(path), 30s));
}

}  // namespace minion::scheduler::doctor
