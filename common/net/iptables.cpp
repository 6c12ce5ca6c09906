#include "common/net/iptables.h"

#include "common/base/program.h"
#include "common/base/strings.h"

namespace minion::iptables {
namespace {

using Words = std::vector<std::string>;

constexpr const char* kDockerChain = "DOCKER";

Words joined(Words first, const Words& second) {
  first.insert(first.end(), second.begin(), second.end());
  return first;
}

Rule marked(Rule rule) {
  rule.words = joined(std::move(rule.words), {"-m", "comment", "--comment", "minion"});
  return rule;
}

Task<Result<>> run_iptables(Loop& loop, const char* action, const Rule& rule) {
  return run_program(
      loop, joined({"iptables", "-w", "10", "-t", rule.table, action, rule.chain}, rule.words));
}

Rule rule_for_traffic_to(const std::string& bridge, Words match, const char* target) {
  const Words arriving = {"!", "-i", bridge, "-o", bridge};
  return {"filter", kDockerChain, joined(arriving, joined(std::move(match), {"-j", target}))};
}

bool adds_drop_to_docker_chain(const netlink::NftablesMessage& change) {
  return change.kind() == netlink::NftablesMessage::Kind::kNewRule &&
         change.name() == kDockerChain && change.drops();
}

}  // namespace

Task<Result<>> remove(Loop& loop, Rule rule) {
  return run_iptables(loop, "-D", marked(std::move(rule)));
}

Task<Result<>> append(Loop& loop, Rule rule) {
  rule = marked(std::move(rule));
  Result<> outcome = co_await run_iptables(loop, "-C", rule);
  if (!outcome) outcome = co_await run_iptables(loop, "-A", rule);
  co_return outcome;
}

Task<Result<>> restore(Loop& loop, std::string script) {
  return run_program(loop, {"iptables-restore", "-w", "10", "--noflush"}, std::move(script));
}

Task<Result<bool>> bypass_docker_drop(Loop& loop, std::string bridge, Words match) {
  const Rule drop = rule_for_traffic_to(bridge, {}, "DROP");
  const Rule bypass = marked(rule_for_traffic_to(bridge, std::move(match), "RETURN"));
  const Result<> dropping = co_await run_iptables(loop, "-C", drop);
  if (!dropping) co_return false;
  const Result<> bypassed = co_await run_iptables(loop, "-C", bypass);
  if (bypassed) co_return true;
  // Ours belongs after the rules that accept published ports. iptables can insert only by number,
  // which Docker may change at any moment, so the DROP is moved behind ours instead.
  const std::string script =
      fmt::format("*filter\n-D {0} {1}\n-A {0} {2}\n-A {0} {1}\nCOMMIT\n", kDockerChain,
                  join(drop.words, " "), join(bypass.words, " "));
  const Result<> written = co_await restore(loop, script);
  if (!written) co_return fail(written.error(), "cannot get past Docker's DROP for {}", bridge);
  co_return true;
}

DockerDropWatch::DockerDropWatch(Loop& loop, Callback on_drop_rule)
    : on_drop_rule_(std::move(on_drop_rule)),
      changes_(netlink::NftablesWatch::open(kibibytes(64))) {
  if (!changes_) return;
  watch_.emplace(loop, changes_->fd());
  watch_->on_readable([this] { read_notifications(); });
}

void DockerDropWatch::read_notifications() {
  bool added = false;
  const Result<> complete = changes_->read_changes(
      [&](const auto& change) { added |= adds_drop_to_docker_chain(change); });
  if (added || !complete) on_drop_rule_();
}

}  // namespace minion::iptables
