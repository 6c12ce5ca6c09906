#include "scheduler/shell/signpost.h"

#include "common/kube/meta.h"
#include "scheduler/model/names.h"

namespace minion::scheduler {
namespace {

constexpr std::string_view kSignpostVersion = "1";
constexpr std::string_view kSignpostPrefix = "minion-leader.";
constexpr Duration kSignpostRenewal = 5s;

}  // namespace

std::string signpost_path(const std::string& scheduler_name) {
  return kube::object_path("apis/coordination.k8s.io/v1", "leases", "kube-system",
                           std::string(kSignpostPrefix) + scheduler_name);
}

Task<Result<std::optional<Leader>>> read_signpost(kube::Client& client,
                                                  std::string scheduler_name) {
  const auto lease = co_await client.get(signpost_path(scheduler_name));
  if (!lease && lease.error().is(kube::Reason::kNotFound)) co_return std::nullopt;
  if (!lease) co_return fail(lease.error(), "cannot find out which scheduler leads");
  const kube::Meta meta = kube::decode_meta(*lease);
  if (meta.annotation(kVersionAnnotation) != kSignpostVersion) {
    co_return fail("the Lease {} is not of version {}; use the release that wrote it", meta.key(),
                   kSignpostVersion);
  }
  co_return Leader{.address = (*lease)["spec"]["holderIdentity"].string(),
                   .executor = mesos::ExecutorId(meta.annotation(contract::kExecutorIdAnnotation)),
                   .certificate = meta.annotation(kCertificateAnnotation),
                   .renewed = (*lease)["spec"]["renewTime"].string()};
}

Signpost::Signpost(kube::Client& client, std::string scheduler_name,
                   std::function<Leader()> describe)
    : client_(client),
      scheduler_name_(std::move(scheduler_name)),
      describe_(std::move(describe)),
      job_(client.loop(), keep()) {}

Task<> Signpost::keep() {
  for (;;) {
    const Leader leader = describe_();
    const auto written = co_await write(leader);
    if (written) {
      trouble_.clear();
    } else if (!kube::is_connection_failure(written.error())) {
      trouble_.report(fmt::format("cannot write the Lease kube-system/{}{}: {}{}", kSignpostPrefix,
                                  scheduler_name_, written.error().message,
                                  written.error().is(kube::Reason::kForbidden) ? kApplyRbac : ""));
    }
    const TimePoint due = Clock::now() + kSignpostRenewal;
    while (Clock::now() < due && describe_().executor == leader.executor) {
      co_await sleep(client_.loop(), 500ms);
    }
  }
}

Task<Result<Json>> Signpost::write(Leader leader) {
  const Json annotations = Json::object({{kVersionAnnotation, kSignpostVersion},
                                         {contract::kExecutorIdAnnotation, leader.executor.str()},
                                         {kCertificateAnnotation, leader.certificate}});
  const Json lease = Json::object(
      {{"metadata", Json::object({{"name", std::string(kSignpostPrefix) + scheduler_name_},
                                  {"annotations", annotations}})},
       {"spec", Json::object({{"holderIdentity", leader.address},
                              {"renewTime", format_time(WallClock::now(), 6)}})}});
  const std::string path = signpost_path(scheduler_name_);
  auto written = co_await client_.patch(path, kube::PatchType::kMerge, lease);
  if (!written && written.error().is(kube::Reason::kNotFound)) {
    written = co_await client_.create(parent_path(path), lease);
  }
  co_return written;
}

}  // namespace minion::scheduler
