#include "executor/resources/extension_keeper.h"

#include <algorithm>

#include "common/base/strings.h"
#include "executor/resources/limits.h"

namespace minion::executor {
namespace {

// Growth takes two samples, which leaves Mesos 10 s of the 30 s that docs/resources.md promises.
constexpr Duration kSampleInterval = 10s;
// While the node's total stays within this, its pods are measured only once for each report.
constexpr Bytes kSteadyTotal = mebibytes(1);

// Whether a person who looks at the scheduler's page would see a difference that matters.
bool differs_visibly(const contract::OwnerUsage& a, const contract::OwnerUsage& b) {
  const auto [less, more] = std::minmax(a.memory_use, b.memory_use);
  return a.owner != b.owner || a.request != b.request || a.held != b.held ||
         more - less > std::max(mebibytes(16), Bytes(more.count / 8));
}

}  // namespace

ExtensionKeeper::ExtensionKeeper(Node& node, const TaskStore& task_store,
                                 std::function<void(std::string_view message)> send)
    : node_(node),
      loop_(node.dependencies().loop),
      task_store_(task_store),
      send_(std::move(send)),
      random_(loop_.make_random()),
      ports_(node, task_store),
      next_sample_(loop_),
      next_report_(loop_) {
  next_sample_.after(kSampleInterval, [this] { sample(); });
}

void ExtensionKeeper::subscribed(const mesos::Amounts& executor_resources) {
  executor_resources_ = executor_resources;
  ports_.subscribed(executor_resources.ports);
}

void ExtensionKeeper::set_minion_needs(contract::MinionNeeds needs) {
  minion_size_ = needs.size;
  ports_.set_revisions_ports({needs.ports.begin(), needs.ports.end()});
}

contract::CpuAndMemory ExtensionKeeper::size_beyond_executors() const {
  return shortfall(minion_size_, {executor_resources_->cpu, executor_resources_->memory});
}

std::string ExtensionKeeper::what_minion_lacks() const {
  if (!executor_resources_) return "an answer from the agent";
  const Holdings holdings(task_store_.records());
  const auto [cpu, memory] = shortfall(size_beyond_executors(), total_of(holdings.of({})));
  std::vector<std::string> parts;
  if (cpu > Millicpu()) parts.push_back(fmt::format("{} more of CPU", cpu));
  if (memory > Bytes()) parts.push_back(fmt::format("{} more of memory", memory));
  for (const int port : ports_.what_revision_lacks(holdings)) {
    parts.push_back(fmt::format("the port {}", port));
  }
  return join(parts, " and ");
}

void ExtensionKeeper::sample() {
  next_sample_.after(kSampleInterval, [this] { sample(); });
  const Runtime& runtime = node_.runtime();
  const std::optional<ResourceUsage> total = runtime.total_usage();
  if (!total || runtime.state() != Runtime::State::kReady) return;
  const TimePoint now = loop_.now();
  const auto [less, more] = std::minmax({total->counted(), total_when_measured_.counted()});
  const bool steady = more - less < kSteadyTotal && now - measured_at_ < contract::kUsageInterval;
  if (!steady) {
    total_when_measured_ = *total;
    measured_at_ = now;
  }

  // The minion's use leaves out what is unsorted, since that has the caches of every pod that has
  // ended here.
  Bytes rest = total_when_measured_.resident;
  for (auto& [uid, owner] : owners_) {
    if (uid.empty()) continue;
    if (!steady || owner.measured.resident == Bytes()) {
      owner.measured = runtime.usage(uid).value_or(ResourceUsage());
    }
    owner.history.add(now, owner.measured.counted());
    rest -= owner.measured.resident;
  }
  if (const auto minion = owners_.find(kube::Uid()); minion != owners_.end()) {
    minion->second.history.add(now, std::max(rest, Bytes()));
  }
  const std::set<mesos::TaskId> before = surplus_;
  update(shutting_down_);
  if (surplus_ != before) node_.sync_soon();
}

void ExtensionKeeper::update(bool shutting_down) {
  shutting_down_ = shutting_down;
  const Holdings holdings(task_store_.records());
  std::map<kube::Uid, OwnerFacts> all = gather(holdings);
  if (shutting_down) all.erase(kube::Uid());
  std::erase_if(owners_, [&](const auto& entry) { return !all.contains(entry.first); });
  surplus_.clear();
  for (auto& [uid, facts] : all) decide(uid, std::move(facts));
  give_back_unowned(holdings);
  ports_.update(holdings, shutting_down);
  for (const contract::Extension& each : ports_.surplus()) surplus_.insert(task_id_of(each));

  const auto same = [](const auto& a, const auto& b) { return !differs_visibly(a, b); };
  if (requests() != reported_.requests) {
    report();
  } else if (!std::ranges::equal(usage(), reported_.owners, same)) {
    next_report_.after(reported_at_ + contract::kRequestInterval - loop_.now(),
                       [this] { report(); });
  }
}

std::map<kube::Uid, OwnerFacts> ExtensionKeeper::gather(const Holdings& holdings) const {
  std::map<kube::Uid, OwnerFacts> all;
  const PodManager* pods = node_.pod_manager();
  if (pods == nullptr) return all;
  contract::CpuAndMemory minion;
  if (executor_resources_) minion = {executor_resources_->cpu, executor_resources_->memory};
  bool all_pods_known = true;
  for (const auto& [id, record] : task_store_.records()) {
    if (record.ended() || !record.placement) continue;
    const kube::Uid& uid = record.placement->pod_uid;
    if (uid.empty()) minion = minion + record.size();
    const PodWorker* worker = pods->find(uid);
    if (worker == nullptr || worker->desired().task != id) {
      all_pods_known = all_pods_known && !record.has_had_pod;
      continue;
    }
    const PodResizer& resizer = worker->resizer();
    all[uid] = {.base = record.size(),
                .extensions = holdings.of(uid),
                .promised = resizer.promised(),
                .memory_limit = limits_of(resizer.pod()->spec, worker->desired().defaults).memory,
                .keeps_all = resizer.may_exceed_size() || worker->desired().stop};
  }
  // The minion would be charged for a pod that is not known.
  if (executor_resources_ && all_pods_known) {
    all[{}] = {.base = minion,
               .extensions = holdings.of({}),
               .promised = minion + size_beyond_executors()};
  }
  return all;
}

void ExtensionKeeper::decide(const kube::Uid& uid, OwnerFacts facts) {
  const TimePoint now = loop_.now();
  // An earlier executor may have seen it need all that it holds. The minion may instead have held
  // that for static pods which an upgrade has removed, so there a few samples settle it.
  const TimePoint seen_at = uid.empty() ? now - UsageHistory::kWindow + 3 * kSampleInterval : now;
  const UsageHistory unknown(seen_at, facts.extensions.empty() ? Bytes() : facts.held().memory);
  Owner& owner = owners_.try_emplace(uid, Owner{unknown}).first->second;
  const bool granted =
      std::ranges::count(facts.extensions, owner.token, &contract::Extension::token) > 0;
  if (granted) owner.request.reset();

  facts.latest_use = owner.history.latest();
  facts.sustained_use = owner.history.sustained();
  facts.peak_use = owner.history.peak();
  const ExtensionPlan plan = plan_extensions(facts);
  for (const contract::Extension& extension : plan.give_back) {
    surplus_.insert(contract::task_id_of(extension));
  }
  if (plan.request && (!owner.request || owner.request->purpose != plan.request->purpose)) {
    owner.token = contract::new_extension_token(random_);
    owner.requested_at = now;
  }
  owner.request = plan.request;

  const PodWorker* worker = node_.pod_manager()->find(uid);
  owner.usage = {.owner = uid,
                 .request = worker != nullptr ? worker->resizer().size() : facts.promised,
                 .memory_use = facts.latest_use,
                 .held = facts.held()};
}

// A pod's extensions last as long as its task, even while a new executor has not heard of the pod.
void ExtensionKeeper::give_back_unowned(const Holdings& holdings) {
  const auto has_task = [this](const kube::Uid& pod) {
    return std::ranges::any_of(task_store_.records(), [&](const auto& entry) {
      return !entry.second.ended() && contract::pod_of_task(entry.first) == pod;
    });
  };
  // A damaged record is made anew as soon as the API server has shown the pod that names it.
  const bool pods_known = node_.api() != nullptr && node_.api()->synced() &&
                          node_.runtime().state() == Runtime::State::kReady;
  const bool tasks_known = task_store_.damage().empty() || pods_known;
  for (const auto& [uid, extensions] : holdings.by_owner()) {
    if (owners_.contains(uid)) continue;
    if (!shutting_down_ && (uid.empty() || !tasks_known)) continue;
    if (has_task(uid)) continue;
    for (const contract::Extension& extension : extensions) {
      surplus_.insert(contract::task_id_of(extension));
    }
  }
}

std::vector<contract::OwnerUsage> ExtensionKeeper::usage() const {
  std::vector<contract::OwnerUsage> all;
  all.reserve(owners_.size());
  for (const auto& [uid, owner] : owners_) all.push_back(owner.usage);
  return all;
}

// Memory that is in use comes first, and then whoever has waited longest.
std::vector<contract::ExtensionRequest> ExtensionKeeper::requests() const {
  std::vector<const Owner*> asking;
  for (const auto& [uid, owner] : owners_) {
    if (owner.request) asking.push_back(&owner);
  }
  std::ranges::stable_sort(asking, {}, [](const Owner* owner) {
    return std::pair(owner->request->purpose, owner->requested_at);
  });
  std::vector<contract::ExtensionRequest> all;
  all.reserve(asking.size());
  for (const Owner* owner : asking) {
    all.push_back({{owner->usage.owner, owner->token, owner->request->size},
                   owner->request->purpose == ExtensionPlan::Request::Purpose::kGrowth,
                   owner->request->expendable});
  }
  for (contract::ExtensionRequest& request : ports_.requests()) all.push_back(std::move(request));
  return all;
}

void ExtensionKeeper::report() {
  reported_ = {usage(), requests()};
  reported_at_ = loop_.now();
  send_(contract::encode_usage_report(reported_));
  next_report_.after(
      reported_.requests.empty() ? contract::kUsageInterval : contract::kRequestInterval,
      [this] { report(); });
}

}  // namespace minion::executor
