// `minion-scheduler kamikaze`. The scheduler checks again that each minion is idle, so a pod that
// is being launched there is safe.
#include "common/base/strings.h"
#include "scheduler/commands/commands.h"
#include "scheduler/commands/operation.h"
#include "scheduler/model/names.h"
#include "scheduler/model/pod.h"

namespace minion::scheduler {
namespace {

bool has_minion(const Node& node) {
  return node.meta.annotations.contains(contract::kExecutorIdAnnotation);
}

Task<Result<std::vector<std::string>>> find_idle_nodes(Operation& operation) {
  std::set<std::string> busy;
  auto listing = operation.for_each("/api/v1/pods", "", [&](JsonView json) {
    const Pod pod = decode_pod(json);
    if (!pod.is_mirror() && !pod.status.refused_outright()) busy.insert(pod.spec.node_name);
  });
  const auto listed = co_await listing;
  if (!listed) co_return fail(listed.error());
  const auto nodes = co_await operation.our_nodes();
  if (!nodes) co_return fail(nodes.error());
  std::vector<std::string> idle;
  for (const Node& node : *nodes) {
    if (!has_minion(node) || busy.contains(node.meta.name)) continue;
    if (asks_for_upgrade(node.meta.annotation(kRetireAnnotation))) continue;
    if (node.has_taint(kUnreachableTaint)) continue;
    idle.push_back(node.meta.name);
  }
  co_return idle;
}

Task<Result<>> end_idle_minions(Operation& operation, Duration timeout) {
  auto idle = co_await find_idle_nodes(operation);
  if (!idle) co_return fail(idle.error());
  if (idle->empty()) say("No minion is idle.");
  for (const std::string& name : *idle) {
    const auto asked = co_await operation.ask_to_retire(name, kRetireIfIdle);
    if (!asked) co_return asked;
  }
  for (const TimePoint deadline = Clock::now() + timeout; !idle->empty();) {
    const std::string name = idle->front();
    const auto node = co_await operation.find_node(name);
    if (node && (!*node || (*node)->meta.annotation(kRetireAnnotation) != kRetireIfIdle)) {
      const bool stays = *node && has_minion(**node);
      say(name + (stays ? ": a minion is needed there after all" : ": its minion has ended"));
      operation.settle(name);
      idle->erase(idle->begin());
    } else if (Clock::now() >= deadline) {
      co_return fail("no answer about {} within {}; check that a scheduler runs", join(*idle, ", "),
                     format_duration(timeout));
    } else {
      co_await sleep(operation.loop(), 500ms);
    }
  }
  co_return Result<>();
}

}  // namespace

int kamikaze_command(const Arguments& arguments) {
  Duration timeout = 2min;
  Options options;
  FlagSet flags("minion-scheduler kamikaze", "",
                "Ends every minion that has no task, and its static pods with it.");
  flags.add("timeout", timeout, "How long to wait for them.");
  return Operation::run("kamikaze", flags, options, arguments,
                        [&](Operation& operation) { return end_idle_minions(operation, timeout); });
}

}  // namespace minion::scheduler
