#include "scheduler/shell/replica.h"

namespace minion::scheduler {
namespace {

constexpr Duration kLongestHandOver = 3s;

}  // namespace

Replica::Replica(Loop& loop, Options options, kube::Config config, ServingInfo serving,
                 std::function<void(const Result<>&)> on_end)
    : loop_(loop),
      options_(std::move(options)),
      config_(std::move(config)),
      serving_(std::move(serving)),
      credentials_(loop, config_, options_.masters, serving_.certificates,
                   [this] { return obstacles().empty(); }),
      on_end_(std::move(on_end)),
      timer_(loop) {
  if (options_.ha) {
    election_.emplace(
        loop, config_,
        Election::Contender{.lease = "minion." + options_.settings.scheduler_name,
                            .identity = serving_.address + "_" + Random::from_entropy().hex(8),
                            .executor = options_.settings.executor.id},
        [this](const std::string& why) { step_down(why); });
  }
  begin();
}

void Replica::begin() {
  // The scheduler cannot be destroyed from within its own call.
  scheduler_.emplace(loop_, options_, config_, serving_, [this](const Error& error) {
    timer_.after(0s, [this, error] {
      if (election_ && error.is(MesosLink::Ending::kTakenOver))
        return step_down("Mesos has another subscriber");
      stop(fail(error));
    });
  });
  if (election_) {
    job_ = Job(loop_, campaign());
  } else {
    scheduler_->lead();
  }
}

Task<> Replica::campaign() {
  co_await election_->win();
  scheduler_->lead();
}

// Destroying the scheduler closes its subscription and cancels every call that it has begun.
void Replica::step_down(const std::string& why) {
  if (outcome_) return;
  log::warning("this replica no longer leads, because {}; it stands by", why);
  timer_.cancel();
  begin();
}

void Replica::stop(Result<> outcome) {
  if (outcome_) return;
  outcome_ = std::move(outcome);
  scheduler_.reset();
  timer_.after(election_ ? kLongestHandOver : 0s, [this] { on_end_(*outcome_); });
  if (election_) job_ = Job(loop_, hand_over());
}

Task<> Replica::hand_over() {
  co_await election_->resign();
  timer_.after(0s, [this] { on_end_(*outcome_); });
}

std::vector<std::string> Replica::problems() const {
  if (!scheduler_) return {"it is stopping"};
  std::vector<std::string> all = scheduler_->problems();
  if (election_ && !election_->problem().empty()) all.push_back(election_->problem());
  if (const std::string& tls = serving_.certificates.problem(); !tls.empty()) all.push_back(tls);
  std::ranges::copy(credentials_.problems(), std::back_inserter(all));
  return all;
}

std::vector<std::string> Replica::obstacles() const {
  if (!scheduler_) return {"it is stopping"};
  if (!scheduler_->is_synced()) return {"it has not yet read the cluster from the API server"};
  return {};
}

std::string Replica::leader() const {
  if (acting() != nullptr) return serving_.address;
  return election_ ? election_->other_leader().substr(0, election_->other_leader().rfind('_')) : "";
}

bool Replica::reconcile() {
  if (acting() != nullptr) scheduler_->reconcile();
  return acting() != nullptr;
}

}  // namespace minion::scheduler
