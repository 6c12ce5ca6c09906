#include "proxy/server.h"

#include <algorithm>

#include "common/base/backoff.h"
#include "common/contract/names.h"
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
  if (options.host_port_endpoints.value_or(false)) {
    selector += fmt::format(",{}!=endpointslice-controller.k8s.io", contract::kManagedByLabel);
  }
  return {.path = "/apis/discovery.k8s.io/v1/endpointslices", .label_selector = selector};
}

std::string describe(const Model::Notice& notice) {
  return fmt::format("Service {}: {}", notice.service->meta.key(), notice.refusal.message);
}

// Those that `slice` has and `other` lacks. Every node would otherwise log every pod.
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

Server::Server(Loop& loop, const Options& options, kube::Config config,
               std::unique_ptr<DataPlane> plane)
    : options_(options),
      plane_(std::move(plane)),
      client_(loop, std::move(config)),
      events_(client_, "minion-proxy", own_node_name(options.node)),
      services_(
          client_, service_query(), decode_service,
          [this](const auto& before, const auto& after) {
            model_.change(before, after);
            settle_soon();
          },
          [this] { settle_soon(); }),
      slices_(
          client_, slice_query(options),
          [this](JsonView json) { return decode_slice(json, node_name_); },
          [this](const auto& before, const auto& after) {
            log_local_pods(after.get(), before.get(), "now gets");
            log_local_pods(before.get(), after.get(), "no longer gets");
            model_.change(before, after);
            settle_soon();
          },
          [this] { settle_soon(); }),
      host_timer_(loop),
      bridge_timer_(loop),
      settle_timer_(loop) {
  find_host();
  find_pod_bridges();
}

void Server::find_host() {
  Host host{.host_port_endpoints = options_.host_port_endpoints,
            .mesos_ports = options_.mesos_ports,
            .binds_ports = options_.mode == Mode::kUserspace};
  if (const auto found = find_node(options_, host); found) {
    host_trouble_.clear();
  } else {
    host_trouble_.report(fmt::format("node ports are not served: {}", found.error().message));
  }
  if (!host.ip) host_timer_.after(250ms, [this] { find_host(); });
  node_name_ = host.name;
  model_.set_host(std::move(host));
  settle_soon();
}

void Server::find_pod_bridges() {
  plane_->set_pod_bridges(read_pod_bridges(options_.node.runtime_dir));
  bridge_timer_.after(1s, [this] { find_pod_bridges(); });
}

// Changes that arrive together are settled together.
void Server::settle_soon() {
  if (!settle_timer_.pending())
    settle_timer_.at(std::max(rested_at_, Clock::now()), [this] { settle(); });
}

void Server::settle() {
  // Half a picture would withdraw routes that an earlier proxy left working.
  if (!services_.synced() || !slices_.synced()) return;
  const TimePoint begun = Clock::now();
  Model::Update update = model_.settle();
  route_changes_ += update.routes.size();
  plane_->apply(std::move(update.routes));
  for (const Model::Notice& notice : update.notices) tell(notice);
  rested_at_ = end_of_rest(begun, Clock::now());
}

void Server::tell(const Model::Notice& notice) {
  log::warning("{}", describe(notice));
  const Name& name = notice.service->meta;
  events_.warning({"Service", {.ns = name.ns, .name = name.name, .uid = name.uid}},
                  notice.refusal.reason, notice.refusal.message);
}

std::vector<std::string> Server::problems() const {
  std::vector<std::string> list = plane_->problems();
  for (const std::string& problem :
       {services_.problem(), slices_.problem(), host_trouble_.problem()}) {
    if (!problem.empty() && std::ranges::count(list, problem) == 0) list.push_back(problem);
  }
  for (const auto& notice : model_.notices(kMostNoticesListed)) list.push_back(describe(notice));
  return list;
}

std::vector<contract::ServiceReport> Server::list_services() const {
  std::vector<contract::ServiceReport> list;
  for (const auto& served : model_.served(kMostListed)) list.push_back(service_report(served));
  return list;
}

}  // namespace minion::proxy
