#include "scheduler/shell/election.h"

#include "common/base/strings.h"
#include "common/kube/meta.h"
#include "scheduler/model/names.h"

namespace minion::scheduler {
namespace {

constexpr Duration kRightToAct = 10s;
constexpr Duration kLeaderRenewal = 2s;
constexpr Duration kStandbyPoll = 500ms;
static_assert(kRightToAct + kLeaderRenewal < kElectionLeaseDuration, "two never act at once");

std::string_view holder_of(JsonView lease) {
  return lease["spec"]["holderIdentity"].text();
}

}  // namespace

std::string election_path(std::string_view lease) {
  return kube::object_path("apis/coordination.k8s.io/v1", "leases", "kube-system", lease);
}

Election::Election(Loop& loop, const kube::Config& config, Contender contender,
                   std::function<void(const std::string&)> on_lost)
    : client_(loop, config),
      contender_(std::move(contender)),
      on_lost_(std::move(on_lost)),
      expiry_(loop) {}

std::string Election::path() const {
  return election_path(contender_.lease);
}

Task<> Election::win() {
  renewal_.cancel();
  expiry_.cancel();
  for (;;) {
    const auto taken = co_await try_to_take();
    if (taken || taken.error().is(kube::Reason::kConflict)) {
      warning_.clear();
    } else if (!kube::is_connection_failure(taken.error())) {
      warning_.report(fmt::format("cannot use the Lease kube-system/{}: {}{}", contender_.lease,
                                  taken.error().message,
                                  taken.error().is(kube::Reason::kForbidden) ? kApplyRbac : ""));
    }
    if (taken.value_or(false)) break;
    co_await sleep(client_.loop(), kStandbyPoll);
  }
  log::info("this replica, {}, now leads", contender_.identity);
  known_leader_.clear();
  renewal_ = Job(client_.loop(), keep_renewing());
}

Task<Result<bool>> Election::try_to_take() {
  const auto found = co_await client_.get(path());
  if (!found && !found.error().is(kube::Reason::kNotFound)) co_return fail(found.error());
  if (const Json seen = found.value_or(Json()); seen != lease_) {
    lease_ = seen;
    unchanged_since_ = Clock::now();
    // If the Lease has been deleted, its last holder may not have noticed yet.
    if (seen) note_leader(seen);
  }
  if (!known_leader_.empty() && Clock::now() < unchanged_since_ + kElectionLeaseDuration)
    co_return false;

  const Json spec = Json::object(
      {{"holderIdentity", contender_.identity},
       {"leaseDurationSeconds", kElectionLeaseDuration.count()},
       {"acquireTime", format_time(WallClock::now(), 6)},
       {"leaseTransitions", lease_ ? lease_["spec"]["leaseTransitions"].integer() + 1 : 0}});
  Json metadata = lease_["metadata"];
  metadata.set("name", contender_.lease)
      .set("annotations", Json(metadata["annotations"])
                              .set(contract::kExecutorIdAnnotation, contender_.executor.str()));
  const Json lease = Json::object({{"metadata", metadata}, {"spec", spec}});
  const auto written = co_await write(lease);
  if (!written) co_return fail(written.error());
  co_return true;
}

void Election::note_leader(JsonView lease) {
  const std::string_view holder = holder_of(lease);
  const std::string leader(holder == contender_.identity ? "" : holder);
  if (std::exchange(known_leader_, leader) == leader || leader.empty()) return;
  log::info("standing by while {} leads", printable(leader));
  const std::string theirs = kube::decode_meta(lease).annotation(contract::kExecutorIdAnnotation);
  if (theirs == contender_.executor.str()) return;
  log::warning(
      "the leader starts the executor {} and this replica would start {}, so a failover would mark "
      "every node outdated; unless this is an upgrade, give both the same minion, flags and static "
      "pods",
      printable(theirs), contender_.executor);
}

// The resourceVersion in `lease` makes the write fail if another replica has written since.
Task<Result<>> Election::write(Json lease) {
  lease.set("spec", Json(lease["spec"]).set("renewTime", format_time(WallClock::now(), 6)));
  const TimePoint sent = Clock::now();
  auto writing = lease["metadata"]["uid"] ? client_.replace(path(), lease)
                                          : client_.create(election_path(""), lease);
  auto written = co_await writing;
  if (!written) co_return fail(written.error());
  lease_ = std::move(*written);
  if (Clock::now() >= sent + kRightToAct) co_return fail("the API server answered too late");
  expiry_.at(sent + kRightToAct, [this] {
    lose(fmt::format("it could not renew its Lease for {}", format_duration(kRightToAct)));
  });
  co_return Result<>();
}

Task<> Election::keep_renewing() {
  for (;;) {
    co_await sleep(client_.loop(), kLeaderRenewal);
    const auto renewed = co_await write(lease_);
    if (renewed || kube::is_transient(renewed.error())) continue;
    // A renewal may have been made although its answer was lost.
    const auto found = co_await client_.get(path());
    if (!found && found.error().is(kube::Reason::kNotFound))
      co_return lose("its Lease has been deleted");
    if (found && holder_of(*found) != contender_.identity)
      co_return lose("another replica has the Lease");
    if (found) lease_ = *found;
  }
}

void Election::lose(const std::string& why) {
  renewal_.cancel();
  expiry_.cancel();
  on_lost_(why);
}

// It reads the Lease afresh, since a renewal or a win may have been cut short.
Task<> Election::resign() {
  renewal_.cancel();
  expiry_.cancel();
  for (int tries = 0; tries < 3; ++tries) {
    auto lease = co_await client_.get(path());
    if (!lease || holder_of(*lease) != contender_.identity) co_return;
    lease->set("spec", Json((*lease)["spec"]).erase("holderIdentity"));
    const auto released = co_await client_.replace(path(), *lease);
    if (released) co_return;
  }
}

}  // namespace minion::scheduler
