#include "scheduler/shell/framework_store.h"

#include "common/base/backoff.h"
#include "common/kube/meta.h"
#include "scheduler/model/names.h"

namespace minion::scheduler {
namespace {

constexpr std::string_view kStoreVersion = "1";

std::string store_path(std::string_view name) {
  return kube::object_path("api/v1", "configmaps", "kube-system", name);
}

}  // namespace

FrameworkStore::FrameworkStore(kube::Client& client, const std::string& scheduler_name)
    : client_(client), name_("minion." + scheduler_name) {}

Task<> FrameworkStore::report_and_wait(Error error, Duration pause) {
  if (!kube::is_connection_failure(error)) {
    warning_.report(fmt::format("cannot use the ConfigMap kube-system/{}: {}{}", name_,
                                error.message,
                                error.is(kube::Reason::kForbidden) ? kApplyRbac : ""));
  }
  co_await sleep(client_.loop(), pause);
}

Result<mesos::FrameworkId> FrameworkStore::decode(const Result<Json>& stored) const {
  if (!stored && stored.error().is(kube::Reason::kNotFound)) return mesos::FrameworkId();
  if (!stored) return fail(stored.error(), "cannot read the ConfigMap kube-system/{}", name_);
  const JsonView data = (*stored)["data"];
  if (data["version"].text() != kStoreVersion || data["frameworkId"].text().empty()) {
    return fail(
        "the ConfigMap kube-system/{} does not hold version {} and a frameworkId; restore it, or "
        "run the release that wrote it",
        name_, kStoreVersion);
  }
  return mesos::FrameworkId(data["frameworkId"].string());
}

Task<Result<mesos::FrameworkId>> FrameworkStore::read() {
  const auto stored = co_await client_.get(store_path(name_));
  co_return decode(stored);
}

Task<Result<mesos::FrameworkId>> FrameworkStore::load() {
  for (Backoff backoff(250ms, 10s);;) {
    const auto stored = co_await client_.get(store_path(name_));
    if (stored || stored.error().is(kube::Reason::kNotFound)) {
      warning_.clear();
      co_return decode(stored);
    }
    co_await report_and_wait(stored.error(), backoff.next(random_));
  }
}

Task<Result<>> FrameworkStore::erase() {
  const Json options = Json::object();
  const auto removed = co_await client_.remove(store_path(name_), options);
  if (removed || removed.error().is(kube::Reason::kNotFound)) co_return Result<>();
  co_return fail(removed.error(), "cannot delete the ConfigMap kube-system/{}", name_);
}

Task<Result<>> FrameworkStore::save(mesos::FrameworkId id) {
  const Json object = Json::object(
      {{"metadata", Json::object({{"name", name_}})},
       {"data", Json::object({{"version", kStoreVersion}, {"frameworkId", id.str()}})}});
  for (Backoff backoff(250ms, 10s);;) {
    const auto created = co_await client_.create(store_path(""), object);
    if (created || created.error().is(kube::Reason::kConflict)) break;
    co_await report_and_wait(created.error(), backoff.next(random_));
  }
  const auto stored = co_await load();
  if (!stored) co_return fail(stored.error());
  if (*stored != id) {
    co_return fail(
        "another scheduler has stored the framework {} in the ConfigMap kube-system/{}; run only "
        "one for each --scheduler-name",
        *stored, name_);
  }
  co_return Result<>();
}

}  // namespace minion::scheduler
