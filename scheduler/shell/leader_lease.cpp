#include "scheduler/shell/leader_lease.h"

#include "common/kube/meta.h"
#include "scheduler/model/names.h"

namespace minion::scheduler {
namespace {

constexpr std::string_view kLeaderLeaseVersion = "1";
constexpr std::string_view kLeaderLeasePrefix = "minion-leader.";
// A command waits for one renewal before it believes the Lease.
constexpr Duration kLeaderLeaseRenewal = 2s;

}  // namespace

std::string leader_lease_path(const std::string& scheduler_name) {
  return kube::object_path("apis/coordination.k8s.io/v1", "leases", "kube-system",
                           std::string(kLeaderLeasePrefix) + scheduler_name);
}

Task<Result<std::optional<Leader>>> read_leader_lease(kube::Client& client,
                                                      std::string scheduler_name) {
  const auto lease = co_await client.get(leader_lease_path(scheduler_name));
  if (!lease && lease.error().is(kube::Reason::kNotFound)) co_return std::nullopt;
  if (!lease) co_return fail(lease.error(), "cannot find out which scheduler leads");
  const kube::Meta meta = kube::decode_meta(*lease);
  if (meta.annotation(kVersionAnnotation) != kLeaderLeaseVersion) {
    co_return fail("the Lease {} is not of version {}; use the release that wrote it", meta.key(),
                   kLeaderLeaseVersion);
  }
  co_return Leader{.address = (*lease)["spec"]["holderIdentity"].string(),
                   .executor = mesos::ExecutorId(meta.annotation(contract::kExecutorIdAnnotation)),
                   .certificate = meta.annotation(kCertificateAnnotation),
                   .renewed = (*lease)["spec"]["renewTime"].string()};
}

LeaderLease::LeaderLease(kube::Client& client, std::string scheduler_name,
                         std::function<Leader()> describe)
    : client_(client),
      scheduler_name_(std::move(scheduler_name)),
      describe_(std::move(describe)),
      job_(client.loop(), keep_renewing()) {}

Task<> LeaderLease::keep_renewing() {
  for (;;) {
    const Leader leader = describe_();
    const auto written = co_await write(leader);
    if (written) {
      warning_.clear();
    } else if (!kube::is_connection_failure(written.error())) {
      warning_.report(fmt::format("cannot write the Lease kube-system/{}{}: {}{}",
                                  kLeaderLeasePrefix, scheduler_name_, written.error().message,
                                  written.error().is(kube::Reason::kForbidden) ? kApplyRbac : ""));
    }
    const TimePoint due = Clock::now() + kLeaderLeaseRenewal;
    while (Clock::now() < due && describe_().executor == leader.executor) {
      co_await sleep(client_.loop(), 500ms);
    }
  }
}

Task<Result<Json>> LeaderLease::write(Leader leader) {
  const Json annotations = Json::object({{kVersionAnnotation, kLeaderLeaseVersion},
                                         {contract::kExecutorIdAnnotation, leader.executor.str()},
                                         {kCertificateAnnotation, leader.certificate}});
  const Json lease = Json::object(
      {{"metadata", Json::object({{"name", std::string(kLeaderLeasePrefix) + scheduler_name_},
                                  {"annotations", annotations}})},
       {"spec", Json::object({{"holderIdentity", leader.address},
                              {"renewTime", format_time(WallClock::now(), 6)}})}});
  const std::string path = leader_lease_path(scheduler_name_);
  auto written = co_await client_.patch(path, kube::PatchType::kMerge, lease);
  if (!written && written.error().is(kube::Reason::kNotFound)) {
    written = co_await client_.create(parent_path(path), lease);
  }
  co_return written;
}

}  // namespace minion::scheduler
