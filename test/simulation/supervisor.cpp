#include "supervisor.h"

#include "common/base/encoding.h"
#include "scheduler/model/executor_id.h"

namespace minion::simulation {
namespace {

contract::RevisionReport report_of(const contract::Revision& revision) {
  const std::string& flag = revision.arguments.front();
  return {revision, "1.0", {{"pod-network", flag.substr(flag.find('=') + 1)}}};
}

}  // namespace

Supervisor::Supervisor(World& world, std::string host, fakes::Machine& machine,
                       const mesos::Executor& executor, Callback on_end)
    : world_(world),
      host_(std::move(host)),
      machine_(machine),
      on_end_(std::move(on_end)),
      revision_(scheduler::template_of(executor.id).str()),
      timers_(world) {
  for (const JsonView variable : (*executor.info)["command"]["environment"]["variables"].items()) {
    machine_.handover = {
        report_of(contract::decode_revision(Json::parse(variable["value"].text()).value()))};
  }
  start_executor();
}

Millicpu Supervisor::cpu_needed() const {
  const std::optional<contract::Handover>& handover = machine_.handover;
  return handover && handover->accepted ? handover->accepted->needs.size.cpu : Millicpu();
}

void Supervisor::start_executor() {
  world_.note("executor on {}: starts", host_);
  loop_.emplace(world_, world_.random().next());
  executor_ = machine_.start_executor(*loop_, [this](int code) {
    world_.note("executor on {}: exits with {}", host_, code);
    timers_.after(0s, [this, code] { executor_exited(code); });
  });
}

void Supervisor::kill_executor() {
  timers_.renew();
  executor_.reset();
  loop_.reset();
}

bool Supervisor::crash_executor() {
  if (!executor_) return false;
  if (trial_) {
    end_trial(fail("the new executor was killed"));
  } else {
    kill_executor();
    timers_.after(world_.between(0s, 1s), [this] { start_executor(); });
  }
  return true;
}

void Supervisor::executor_exited(int code) {
  if (trial_) return end_trial(fail("the new minion exited with code {}", code));
  if (code == contract::kExitStaged) return begin_trial();
  // It destroys this supervisor.
  const Callback on_end = on_end_;
  on_end();
}

void Supervisor::begin_trial() {
  const contract::StagingArea area(machine_.instance().root_dir);
  auto order = read_file(area.order).and_then(Json::parse).and_then(contract::decode_order).value();
  world_.expect(sha256_hex(read_file(area.program).value()) == order.revision.program_digest,
                "{} runs a program that the scheduler has not named", host_);
  world_.expect(report_of(order.revision).pod_flags == machine_.handover->running.pod_flags,
                "{} changes the network under its pods", host_);
  world_.note("supervisor on {}: tries {}", host_, order.revision.id);
  contract::Shortcomings before;
  before.add(executor_->report());
  trial_.emplace(order, std::move(before), world_.now());
  machine_.handover->api_server = fakes::ApiServer::kUrl;
  machine_.handover->on_trial = std::move(order);
  kill_executor();

  const bool is_faulty = world_.strikes(Fault::kFaultyRelease, 2);
  // It hangs before it starts an executor.
  if (is_faulty && world_.one_in(3)) return follow_trial();
  timers_.after(world_.between(0s, 200ms), [this] { start_executor(); });
  if (is_faulty) timers_.after(world_.between(0s, 3s), [this] { end_trial(fail("it crashed")); });
  follow_trial();
}

void Supervisor::follow_trial() {
  if (executor_) {
    upgrade::TrialReport report;
    report.add("executor", executor_->report());
    trial_->reported(report, world_.now());
  }
  if (const auto verdict = trial_->verdict(world_.now())) return end_trial(*verdict);
  timers_.after(250ms, [this] { follow_trial(); });
}

void Supervisor::end_trial(const Result<>& verdict) {
  kill_executor();
  trial_.reset();
  contract::Handover& handover = *machine_.handover;
  const contract::UpgradeOrder order = *std::exchange(handover.on_trial, std::nullopt);
  world_.note("supervisor on {}: {}", host_, verdict ? "accepts it" : verdict.error().message);
  world_.count(verdict ? "minions upgraded in place" : "minions that went back");
  if (verdict) {
    revision_ = order.revision.id;
    handover = {report_of(order.revision), order};
  } else {
    handover.running.upgrade = {order.attempt, order.revision.id, contract::UpgradeStage::kFailed,
                                verdict.error().message};
  }
  timers_.after(world_.between(0s, 200ms), [this] { start_executor(); });
}

}  // namespace minion::simulation
