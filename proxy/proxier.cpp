#include "proxy/proxier.h"

#include <algorithm>

#include "common/base/backoff.h"
#include "common/contract/names.h"
#include "common/contract/pod_network.h"
#include "proxy/find_host.h"

namespace minion::proxy {
namespace {

constexpr std::size_t kMostListed = 200;
constexpr std::size_t kMostBackendsListed = 20;
constexpr std::size_t kMostNoticesListed = 20;

// That label hands a Service to another proxy.
constexpr std::string_view kNotDelegated = "!service.kubernetes.io/service-proxy-name";

kube::Query service_query() {
  return {.path = "/api/v1/services", .label_selector = std::string(kNotDelegated)};
}

kube::Query slice_query(const Options& options) {
  std::string selector =
      fmt::format("{},!service.kubernetes.io/headless", contract::kServiceNameLabel);
  if (options.uses_host_ports().value_or(false)) {
    selector += fmt::format(",{}!=endpointslice-controller.k8s.io", contract::kManagedByLabel);
  }
  return {.path = "/apis/discovery.k8s.io/v1/endpointslices", .label_selector = selector};
}

std::string describe(const Model::Notice& notice) {
  return fmt::format("Service {}: {}", notice.service->meta.key(), notice.refusal.message);
}

// Logs the pods that `slice` has and `other` lacks. It logs only this node's, or else every node
// would log every pod.
void log_local_pods(const Slice* slice, const Slice* other, std::string_view news) {
  if (slice == nullptr) return;
  for (const std::string& pod : slice->local_pods) {
    if (other != nullptr && std::ranges::count(other->local_pods, pod) > 0) continue;
    log::info("pod {}: {} new connections to the Service {}", pod, news, slice->service);
  }
}

contract::ServiceReport service_report(const Model::Served& served) {
  const Backends& backends = served.route->backends;
  contract::ServiceReport report{.ns = served.service->meta.ns,
                                 .name = served.service->meta.name,
                                 .address = served.frontend.address.str(),
                                 .protocol = std::string(to_string(served.frontend.protocol)),
                                 .backend_count = std::ssize(backends)};
  for (std::size_t i = 0; i < std::min(backends.size(), kMostBackendsListed); ++i) {
    report.backends.push_back(backends[i].str());
  }
  return report;
}

}  // namespace

Proxier::Proxier(Loop& loop, const Options& options, kube::Config config,
                 std::unique_ptr<DataPlane> plane)
    : options_(options),
      host_{.host_port_endpoints = options.uses_host_ports(),
            .mesos_ports = options.mesos_ports,
            .binds_ports = options.mode == Mode::kUserspace,
            .borrows_ports = under_mesos() && options.serves_node_ports,
            .address_space = std::string(contract::address_space_of(options.pod_network))},
      model_(options.services_memory),
      plane_(std::move(plane)),
      health_(loop, [this] { return plane_->healthy(); }),
      client_(loop, std::move(config)),
      events_(client_, "minion-proxy", own_node_name(options.node)),
      services_(
          client_, service_query(), decode_service,
          [this](const auto& before, const auto& after) {
            model_.change(before, after);
            sync_soon();
          },
          [this] { sync_soon(); }),
      slices_(
          client_, slice_query(options),
          [this](JsonView json) { return decode_slice(json, host_.name); },
          [this](const auto& before, const auto& after) {
            log_local_pods(after.get(), before.get(), "now gets");
            log_local_pods(before.get(), after.get(), "no longer gets");
            if (after && !after->hints.empty()) has_seen_hints_ = true;
            model_.change(before, after);
            sync_soon();
          },
          [this] { sync_soon(); }),
      host_timer_(loop),
      bridge_timer_(loop),
      sync_timer_(loop) {
  services_.bound(kMostOfLargeServices, held_size, cut_down);
  slices_.bound(kMostOfLargeSlices, held_size, cut_down);
  if (host_.borrows_ports) {
    borrower_.emplace(loop, options.node.root_dir, *plane_, [this] { sync_soon(); });
  }
  if (options.serves_node_ports) find_host();
  find_pod_bridges();
}

void Proxier::find_host() {
  if (const auto found = find_node(options_, host_); found) {
    host_warning_.clear();
  } else {
    host_warning_.report(fmt::format("node ports are not served: {}", found.error().message));
  }
  if (!host_.ip) host_timer_.after(250ms, [this] { find_host(); });
  sync_soon();
}

// Most clusters have no hints, and are spared a watch for each node.
void Proxier::follow_zone_if_needed() {
  if (zone_ || !has_seen_hints_ || host_.name.empty()) return;
  zone_.emplace(client_, host_.name, [this] {
    host_.zone = zone_->zone();
    sync_soon();
  });
}

void Proxier::find_pod_bridges() {
  plane_->set_pod_bridges(read_pod_bridges(options_.node.runtime_dir));
  bridge_timer_.at_next(1s, [this] { find_pod_bridges(); });
}

// Changes that arrive together are applied in one sync.
void Proxier::sync_soon() {
  if (!sync_timer_.pending())
    sync_timer_.at(std::max(next_sync_at_, Clock::now()), [this] { sync(); });
}

void Proxier::sync() {
  // Until both lists are complete, a sync would withdraw working routes that an earlier proxy left.
  if (!services_.synced() || !slices_.synced()) return;
  const TimePoint begun = Clock::now();
  follow_zone_if_needed();
  model_.set_host(host_);
  Model::Update update = model_.sync();
  if (borrower_) borrower_->filter(update, model_, host_);
  route_changes_ += update.routes.size();
  health_.take_checks(update.routes);
  plane_->apply(std::move(update.routes));
  for (const Model::Notice& notice : update.notices) publish(notice);
  next_sync_at_ = next_pass_time(begun, Clock::now());
}

void Proxier::publish(const Model::Notice& notice) {
  log::warning("{}", describe(notice));
  const Name& name = notice.service->meta;
  events_.warning({"Service", {.ns = name.ns, .name = name.name, .uid = name.uid}},
                  notice.refusal.reason, notice.refusal.message);
}

std::vector<std::string> Proxier::problems() const {
  std::vector<std::string> list = plane_->problems();
  for (const std::string& problem :
       {services_.problem(), slices_.problem(), host_warning_.problem(), health_.problem(),
        zone_ ? zone_->problem() : std::string(),
        borrower_ ? borrower_->problem() : std::string()}) {
    if (!problem.empty() && std::ranges::count(list, problem) == 0) list.push_back(problem);
  }
  std::vector<Model::Notice> notices = model_.notices(kMostNoticesListed);
  if (borrower_) {
    std::ranges::move(borrower_->notices(kMostNoticesListed - notices.size()),
                      std::back_inserter(notices));
  }
  for (const Model::Notice& notice : notices) list.push_back(describe(notice));
  return list;
}

std::vector<contract::ServiceReport> Proxier::list_services() const {
  std::vector<contract::ServiceReport> list;
  for (const auto& served : model_.served(kMostListed)) {
    if (served.route->borrows_port && !borrower_->serves(served.frontend.address.port)) continue;
    if (served.route->kind != FrontendKind::kHealthCheck) list.push_back(service_report(served));
  }
  return list;
}

}  // namespace minion::proxy
