#include "scheduler/shell/endpoint_publisher.h"

#include <algorithm>

#include "common/base/backoff.h"
#include "common/contract/names.h"
#include "scheduler/model/trim.h"

namespace minion::scheduler {
namespace {

constexpr std::string_view kDiscoveryGroup = "apis/discovery.k8s.io/v1";

// A Service may have a slice for each pod, and the others must not wait until all are written.
constexpr int kChangesPerTurn = 20;

std::string service_key_of(const Slice& slice) {
  return slice.meta.ns + "/" + slice.meta.label(contract::kServiceNameLabel);
}

}  // namespace

EndpointPublisher::EndpointPublisher(kube::Client& client, kube::EventRecorder& events,
                                     const Core& core, const kube::Informer<Pod>& pods,
                                     const kube::Informer<Service>& services,
                                     Callback on_mixed_slices)
    : client_(client),
      events_(events),
      core_(core),
      services_(services),
      on_mixed_slices_(std::move(on_mixed_slices)),
      slices_(
          client,
          {.path = kube::object_path(kDiscoveryGroup, "endpointslices", ""),
           .label_selector =
               fmt::format("{}={}", contract::kManagedByLabel, contract::kEndpointSliceManager)},
          trimming(decode_slice),
          [this](const auto& before, const auto& after) {
            if (before) {
              const std::string key = service_key_of(*before);
              slices_of_[key].erase(before->meta.key());
              if (slices_of_[key].empty()) slices_of_.erase(key);
              mark(key);
            }
            if (after) {
              slices_of_[service_key_of(*after)].insert(after->meta.key());
              mark(service_key_of(*after));
            }
          },
          [this] { wakeup_.notify(); }),
      job_(client.loop(), run()) {
  for (const auto& [key, pod] : pods.objects()) index_.change(nullptr, pod);
  for (const auto& [key, service] : services.objects()) service_changed(nullptr, service);
}

std::string EndpointPublisher::problem() const {
  return slices_.problem().empty() ? warning_.problem() : slices_.problem();
}

void EndpointPublisher::mark(std::string service_key) {
  due_.insert(std::move(service_key));
  wakeup_.notify();
}

void EndpointPublisher::pod_changed(const PodPointer& before, const PodPointer& after) {
  index_.change(before, after);
  for (const Pod* pod : {before.get(), after.get()}) {
    if (pod == nullptr) continue;
    for (const Service* service : index_.services_of(*pod)) mark(service->meta.key());
  }
}

void EndpointPublisher::node_changed(const NodePointer& before, const NodePointer& after) {
  if (!affects_slices(before.get(), after.get())) return;
  for (const kube::Uid& uid : core_.cache().pods_on((after ? after : before)->meta.name)) {
    for (const Service* service : index_.services_of(*core_.pods().at(uid).pod())) {
      mark(service->meta.key());
    }
  }
}

void EndpointPublisher::service_changed(const ServicePointer& before, const ServicePointer& after) {
  index_.change(before, after);
  if (!after) warned_.erase(before->meta.key());
  mark((after ? after : before)->meta.key());
}

void EndpointPublisher::follow_core() {
  if (mixed_ == core_.has_mixed_networks() && (informed_ || !core_.is_informed())) return;
  if (std::exchange(mixed_, core_.has_mixed_networks()) != mixed_) {
    log::info("{}", mixed_ ? "the nodes' pod networks differ, so Services use host ports"
                           : "the nodes' pod networks agree again");
  }
  informed_ = informed_ || core_.is_informed();
  for (const auto& [key, service] : services_.objects()) mark(key);
}

Task<> EndpointPublisher::run() {
  while (!slices_.synced()) co_await wakeup_.wait();
  // The core stays mixed until it has heard what every node runs, so no slice goes before that.
  const auto is_of_other_mode = [this](const auto& entry) {
    return !core_.settings().host_port_endpoints ||
           entry.second->meta.labels.contains(contract::kMixedNetworksLabel);
  };
  if (std::ranges::any_of(slices_.objects(), is_of_other_mode)) on_mixed_slices_();
  follow_core();
  Random random = Random::from_entropy();
  Backoff backoff(250ms, 30s);
  for (std::set<std::string> failed;;) {
    if (due_.empty() && failed.empty()) co_await wakeup_.wait();
    if (!failed.empty()) co_await wakeup_.wait_at_most(client_.loop(), backoff.next(random));
    due_.merge(failed);
    failed.clear();
    const std::set<std::string> batch = std::exchange(due_, {});
    std::erase_if(not_before_, [](const auto& entry) { return entry.second <= Clock::now(); });
    for (const std::string& key : batch) {
      if (not_before_.contains(key)) {
        due_.insert(key);
        continue;
      }
      const auto published = co_await publish(key);
      if (published) continue;
      failed.insert(key);
      if (kube::is_connection_failure(published.error())) continue;
      warning_.report(fmt::format("cannot publish the endpoints of the Service {}: {}", key,
                                  published.error().message));
    }
    if (failed.empty()) {
      warning_.clear();
      backoff.reset();
    }
    // Gathers a burst of changes, and lets the watch show what was just written.
    co_await sleep(client_.loop(), 50ms);
  }
}

SlicePlan EndpointPublisher::plan(const std::string& service_key) {
  const auto service = services_.find(service_key);
  if (!service || service->meta.deletion_time) return {};
  const Settings& settings = core_.settings();
  if (!settings.host_port_endpoints && !mixed_) return {};
  SlicePlan result = plan_slices(
      *service, index_.pods_of(*service),
      {{settings.pod_network, settings.host_port_endpoints}, mixed_, core_.cache().nodes()});
  warn(service_key, *service, result);
  return result;
}

void EndpointPublisher::warn(const std::string& service_key, const Service& service,
                             const SlicePlan& plan) {
  Warned& warned = warned_[service_key];
  // Only with a Service's first slice, so that a new scheduler does not repeat it for all of them.
  if (plan.double_listing && !std::exchange(warned.of_double_listing, true) &&
      !slices_of_.contains(service_key)) {
    events_.warning({"Service", service.meta}, "EndpointsListedTwice", *plan.double_listing);
  }
  // The networks may turn out to be mixed, and then fewer pods are left out.
  if (!informed_) return;
  const std::vector<std::string> before = std::exchange(warned.of_missing_endpoints, plan.warnings);
  for (const std::string& warning : plan.warnings) {
    if (std::ranges::count(before, warning) > 0) continue;
    events_.warning({"Service", service.meta}, "NoHostPortEndpoints", warning);
  }
}

std::vector<SliceWrite> EndpointPublisher::writes_for(const std::string& service_key) {
  const std::string prefix = service_key.substr(0, service_key.find('/') + 1);
  SlicePlan wanted = plan(service_key);
  std::map<std::string, const Slice*> present;
  const auto add_if_present = [&](const std::string& key) {
    if (const auto slice = slices_.find(key)) present.emplace(slice->meta.name, slice.get());
  };
  if (const auto ours = slices_of_.find(service_key); ours != slices_of_.end()) {
    std::ranges::for_each(ours->second, add_if_present);
  }
  // Somebody may have changed the label that names a slice's Service.
  for (const auto& [name, slice] : wanted.slices) add_if_present(prefix + name);
  return plan_writes(std::move(wanted.slices), present);
}

// Returns whether the write changed anything. If so, the watch will make the Service due again.
Task<Result<bool>> EndpointPublisher::send(std::string ns, const SliceWrite& write) {
  const std::string path = kube::object_path(kDiscoveryGroup, "endpointslices", ns,
                                             write.verb == SliceWrite::kCreate ? "" : write.name);
  Result<Json> sent;
  if (write.verb == SliceWrite::kReplace) sent = co_await client_.replace(path, write.body);
  if (write.verb == SliceWrite::kCreate) sent = co_await client_.create(path, write.body);
  if (write.verb == SliceWrite::kRemove) sent = co_await client_.remove(path, write.body);
  if (sent) {
    co_return write.verb != SliceWrite::kReplace ||
        (*sent)["metadata"]["resourceVersion"].text() != write.version_before;
  }
  // The informer's copy is out of date, or the namespace is being deleted.
  const Error& error = sent.error();
  if (error.is(kube::Reason::kNotFound) || error.is(kube::Reason::kConflict) ||
      error.is(kube::Reason::kNamespaceTerminating)) {
    co_return false;
  }
  co_return fail(error);
}

Task<Result<>> EndpointPublisher::publish(std::string service_key) {
  const std::string ns = service_key.substr(0, service_key.find('/'));
  const TimePoint begun = Clock::now();
  const std::vector<SliceWrite> writes = writes_for(service_key);
  const TimePoint next_turn = next_pass_time(begun, Clock::now());
  Result<> outcome;
  std::set<SliceWrite::Verb> refused;
  int changes = 0;
  for (const SliceWrite& write : writes) {
    if (refused.contains(write.verb)) continue;
    const Result<bool> changed = co_await send(ns, write);
    if (changed) {
      if (*changed && ++changes == kChangesPerTurn) break;
      continue;
    }
    outcome = fail(changed.error());
    // A quota or a policy may refuse one kind of write for good. A stale slice must still be
    // removed, because Mesos gives its host port to another task.
    const Error& error = changed.error();
    if (!error.is(kube::Reason::kBadRequest) && !error.is(kube::Reason::kForbidden) &&
        !error.is(kube::Reason::kInvalid))
      break;
    refused.insert(write.verb);
  }
  // Each turn plans all of a Service's slices. The next turn waits ten times as long as that took,
  // up to 1 s, so that a Service with thousands of pods cannot take all the time.
  if (outcome) not_before_[service_key] = next_turn;
  co_return outcome;
}

}  // namespace minion::scheduler
