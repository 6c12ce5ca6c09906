// `minion-scheduler teardown`. It deletes the framework's id last, so it can be run again after a
// failure.
#include "scheduler/commands/commands.h"
#include "scheduler/commands/operation.h"
#include "scheduler/core/endpoints/plan_slices.h"
#include "scheduler/model/names.h"
#include "scheduler/shell/election.h"
#include "scheduler/shell/framework_store.h"

namespace minion::scheduler {
namespace {

struct Confirmations {
  bool yes = false;
  bool force = false;
};

// A standby would take over, find no id, and start a new framework.
Failure still_running() {
  return fail("a scheduler is still running; stop every replica first");
}

// After a leader's crash nobody is subscribed for a while, although a standby waits.
Task<Result<>> check_for_standbys(Operation& operation, std::string lease) {
  const std::string path = election_path(lease);
  std::optional<Json> first;
  const TimePoint deadline = Clock::now() + kElectionLeaseDuration + 3s;
  while (Clock::now() < deadline) {
    const auto found = co_await operation.client().get(path);
    if (!found && found.error().is(kube::Reason::kNotFound)) break;
    if (!found) co_return fail(found.error());
    if (first && *first != *found) co_return still_running();
    if ((*found)["spec"]["holderIdentity"].text().empty()) break;
    if (!std::exchange(first, *found)) say("Waiting to see that no standby takes over.");
    co_await sleep(operation.loop(), 500ms);
  }
  co_return Result<>();
}

// The master does not know the framework. That may also be because it is the wrong master.
Task<Result<>> check_that_it_is_gone(mesos::MasterClient& master, std::vector<Node> nodes) {
  const auto agents = co_await master.get_agents();
  if (!agents) co_return fail("{}", with_remedy(agents.error()));
  std::set<std::string> ours;
  for (const Node& node : nodes) ours.insert(node.meta.annotation(contract::kAgentIdAnnotation));
  bool knows_ours = nodes.empty();
  for (const mesos::Agent& agent : *agents) {
    knows_ours = knows_ours || ours.contains(agent.id.str());
    // A new master learns of frameworks from its agents.
    if (agent.connected) continue;
    co_return fail("the master still waits for {}, which may have tasks; try again later",
                   agent.hostname);
  }
  if (knows_ours) co_return Result<>();
  co_return fail(
      "the master knows neither the framework nor any of its agents; check --mesos-master, or "
      "give --force if they are gone");
}

Task<Result<std::vector<std::string>>> paths_of_our_objects(Operation& operation,
                                                            std::vector<Node> nodes,
                                                            std::vector<std::string> paths) {
  constexpr std::string_view kDiscovery = "apis/discovery.k8s.io/v1";
  for (const Node& node : nodes) {
    paths.push_back(kube::object_path("api/v1", "nodes", "", node.meta.name));
  }
  const std::string ours =
      fmt::format("{}={}", contract::kManagedByLabel, contract::kEndpointSliceManager);
  auto listing = operation.for_each(
      kube::object_path(kDiscovery, "endpointslices", ""),
      "labelSelector=" + http::escape(ours) + "&", [&](JsonView json) {
        const kube::Meta slice = kube::decode_meta(json);
        paths.push_back(kube::object_path(kDiscovery, "endpointslices", slice.ns, slice.name));
      });
  const auto listed = co_await listing;
  if (!listed) co_return fail(listed.error());
  co_return paths;
}

Task<Result<>> tear_down(Operation& operation, const Options& options, Confirmations given) {
  FrameworkStore store(operation.client(), options.settings.scheduler_name);
  const auto id = co_await store.read();
  if (!id) co_return fail(id.error());
  if (id->empty()) {
    say(fmt::format("There is no framework for {}.", options.settings.scheduler_name));
    co_return Result<>();
  }
  mesos::MasterClient master(operation.loop(), master_finder(operation.loop(), options.masters),
                             options.masters.credentials);
  const auto alone = co_await check_for_standbys(operation, store.name());
  if (!alone) co_return alone;
  const auto framework = co_await master.get_framework(*id);
  if (!framework) co_return fail("{}", with_remedy(framework.error()));
  if (*framework && (*framework)->connected) co_return still_running();
  const auto nodes = co_await operation.our_nodes();
  if (!nodes) co_return fail(nodes.error());
  if (!*framework && !given.force) {
    const auto gone = co_await check_that_it_is_gone(master, *nodes);
    if (!gone) co_return gone;
  }
  if (!*framework) say("Mesos does not have the framework.");
  const std::string extent = fmt::format("the framework {} (tasks: {}, Nodes: {})", *id,
                                         *framework ? (*framework)->tasks : 0, nodes->size());
  if (!given.yes) co_return fail("this would remove {} for good; add --yes to go ahead", extent);

  if (*framework) {
    const auto removed = co_await master.tear_down(*id);
    if (!removed) co_return fail("{}", with_remedy(removed.error()));
  }
  const std::vector<std::string> leases = {election_path(store.name()),
                                           leader_lease_path(options.settings.scheduler_name)};
  const auto paths = co_await paths_of_our_objects(operation, *nodes, leases);
  if (!paths) co_return fail(paths.error());
  const Json no_options = Json::object();
  for (const std::string& path : *paths) {
    const auto removed = co_await operation.client().remove(path, no_options);
    if (!removed && !removed.error().is(kube::Reason::kNotFound)) {
      co_return fail(removed.error(), "cannot delete {}", path);
    }
  }
  const auto erased = co_await store.erase();
  if (erased) say(fmt::format("Removed {}.", extent));
  co_return erased;
}

}  // namespace

int teardown_command(const Arguments& arguments) {
  Confirmations given;
  Options options;
  FlagSet flags("minion-scheduler teardown", "",
                "Removes the framework from Mesos, which ends every pod, and deletes its Nodes, "
                "endpoints and id. Stop every scheduler first.");
  flags.add("yes", given.yes, "Goes ahead. Without it, the command says what it would remove.");
  flags.add("force", given.force, "Believes a master that knows nothing of this cluster.");
  add_master_flags(flags, options);
  return Operation::run("teardown", flags, options, arguments,
                        [&](Operation& operation) { return tear_down(operation, options, given); });
}

}  // namespace minion::scheduler
