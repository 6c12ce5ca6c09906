#include "common/contract/report.h"

#include <array>

#include "common/base/enums.h"

namespace minion::contract {
namespace {

constexpr std::string_view kMesosKey = "mesos";
constexpr std::string_view kApiServerKey = "apiServer";
constexpr std::string_view kRuntimeKey = "docker";

Json encode_connection(const ConnectionReport& connection) {
  return Json::object({{"state", to_string(connection.state)},
                       {"address", connection.address},
                       {"problem", connection.problem}});
}

Result<ConnectionReport> decode_connection(JsonView connections, std::string_view key) {
  const JsonView json = connections[key];
  const auto state = parse_enum(json["state"].text(), ConnectionState::kUnavailable);
  if (!state) return fail(state.error(), "connections.{}.state", key);
  return ConnectionReport{*state, json["address"].string(), json["problem"].string()};
}

template <class Unit>
Json encode_amount(const std::optional<Unit>& amount) {
  return amount ? Json(amount->count) : Json();
}

template <class Unit>
std::optional<Unit> decode_amount(JsonView json) {
  return json ? std::optional(Unit(json.integer())) : std::nullopt;
}

Json encode_cgroup(const CgroupReport& cgroup) {
  Json json = Json::object({{"path", cgroup.path},
                            {"version", cgroup.version},
                            {"driver", cgroup.driver},
                            {"contained", cgroup.contained}});
  if (cgroup.version.empty()) return json;
  json.set("memoryBytes", encode_amount(cgroup.memory))
      .set("memoryLimitBytes", encode_amount(cgroup.memory_limit))
      .set("cpuSeconds", cgroup.cpu_time ? Json(cgroup.cpu_time->count()) : Json())
      .set("cpuLimitMillicpu", encode_amount(cgroup.cpu_limit));
  return json;
}

CgroupReport decode_cgroup(JsonView json) {
  CgroupReport cgroup{.path = json["path"].string(),
                      .version = json["version"].string(),
                      .driver = json["driver"].string(),
                      .contained = json["contained"].boolean(),
                      .memory = decode_amount<Bytes>(json["memoryBytes"]),
                      .memory_limit = decode_amount<Bytes>(json["memoryLimitBytes"]),
                      .cpu_limit = decode_amount<Millicpu>(json["cpuLimitMillicpu"])};
  if (const JsonView seconds = json["cpuSeconds"]) cgroup.cpu_time.emplace(seconds.number());
  return cgroup;
}

Json encode_network_report(const NetworkReport& network) {
  if (network.mode.empty()) return {};
  return Json::object({{"mode", network.mode},
                       {"range", network.range},
                       {"mtu", network.mtu},
                       {"peers", network.peers},
                       {"directPeers", network.direct_peers},
                       {"problems", network.problems}});
}

NetworkReport decode_network_report(JsonView json) {
  return {.mode = json["mode"].string(),
          .range = json["range"].string(),
          .mtu = static_cast<int>(json["mtu"].integer()),
          .peers = static_cast<int>(json["peers"].integer()),
          .direct_peers = static_cast<int>(json["directPeers"].integer()),
          .problems = json["problems"].strings()};
}

Json encode_port_report(const PortReport& port) {
  return Json::object({{"protocol", port.protocol},
                       {"containerPort", port.container_port},
                       {"hostPort", port.host_port}});
}

PortReport decode_port_report(JsonView json) {
  return {json["protocol"].string(), static_cast<int>(json["containerPort"].integer()),
          static_cast<int>(json["hostPort"].integer())};
}

Json encode_pod_report(const PodReport& pod) {
  return Json::object({{"namespace", pod.ns},
                       {"name", pod.name},
                       {"uid", pod.uid.str()},
                       {"phase", to_string(pod.phase)},
                       {"reason", pod.reason},
                       {"ready", pod.ready_containers},
                       {"containers", pod.containers},
                       {"restarts", pod.restarts},
                       {"static", pod.is_static},
                       {"task", pod.task.str()},
                       {"ip", pod.ip},
                       {"ports", Json::array_of(pod.ports, encode_port_report)}});
}

Result<PodReport> decode_pod_report(JsonView json) {
  const auto phase = parse_enum(json["phase"].text(), kube::Phase::kFailed);
  if (!phase) return fail(phase.error(), "a pod's phase");
  return PodReport{.ns = json["namespace"].string(),
                   .name = json["name"].string(),
                   .uid = kube::Uid(json["uid"].string()),
                   .phase = *phase,
                   .reason = json["reason"].string(),
                   .ready_containers = static_cast<int>(json["ready"].integer()),
                   .containers = static_cast<int>(json["containers"].integer()),
                   .restarts = static_cast<int>(json["restarts"].integer()),
                   .is_static = json["static"].boolean(),
                   .task = mesos::TaskId(json["task"].string()),
                   .ip = json["ip"].string(),
                   .ports = json["ports"].map(decode_port_report)};
}

Json encode_service_report(const ServiceReport& service) {
  return Json::object({{"namespace", service.ns},
                       {"name", service.name},
                       {"address", service.address},
                       {"protocol", service.protocol},
                       {"backends", service.backends},
                       {"backendCount", service.backend_count}});
}

ServiceReport decode_service_report(JsonView json) {
  return {.ns = json["namespace"].string(),
          .name = json["name"].string(),
          .address = json["address"].string(),
          .protocol = json["protocol"].string(),
          .backends = json["backends"].strings(),
          .backend_count = json["backendCount"].integer()};
}

}  // namespace

std::string_view to_string(ConnectionState state) {
  constexpr std::array kNames = {"unused", "connecting", "connected", "unavailable"};
  return kNames.at(static_cast<std::size_t>(state));
}

std::string_view to_string(ProxyState state) {
  constexpr std::array kNames = {"standby", "starting", "serving"};
  return kNames.at(static_cast<std::size_t>(state));
}

std::vector<NamedConnection> connections_of(const ExecutorReport& executor) {
  return {{kMesosKey, "Mesos", executor.mesos},
          {kApiServerKey, "API server", executor.api_server},
          {kRuntimeKey, "Docker", executor.runtime.connection}};
}

void Shortcomings::add(const DaemonReport& report) {
  problems.insert(problems.end(), report.problems.begin(), report.problems.end());
  for (const std::string& type : report.pressures) by_subject[type] = "the node has " + type;
  const auto* executor = std::get_if<ExecutorReport>(&report.details);
  if (executor == nullptr) return;
  for (const PodReport& pod : executor->pods) {
    const bool is_fine = pod.phase == kube::Phase::kSucceeded ||
                         (pod.ready_containers == pod.containers && pod.reason.empty());
    if (!pod.is_static || is_fine) continue;
    const std::string subject = fmt::format("static pod {}/{}", pod.ns, pod.name);
    // Its new version cannot start before the old one has gone.
    if (by_subject.contains(subject) && pod.reason != "Terminating") continue;
    by_subject[subject] = fmt::format("{} is not ready{}", subject,
                                      pod.reason.empty() ? "" : " (" + pod.reason + ")");
  }
}

Json encode(const ExecutorReport& report) {
  Json connections;
  for (const NamedConnection& connection : connections_of(report)) {
    connections.set(connection.key, encode_connection(connection.report));
  }
  Json json = Json::object({{"node", report.node},
                            {"connections", std::move(connections)},
                            {"cgroup", encode_cgroup(report.runtime.cgroup)}});
  json.set("pods", Json::array_of(report.pods, encode_pod_report));
  json.set_unless_empty("usage", Json::array_of(report.usage, encode_owner_usage));
  json.set_unless_empty("network", encode_network_report(report.network));
  json.set_unless_empty("revision", report.revision);
  json.set_unless_empty("upgrade", encode_upgrade_status(report.upgrade));
  json.set_unless_empty("credentials", http::encode_credentials(report.credentials));
  if (report.certificate_expiry) {
    json.set("certificateExpiry", format_time(*report.certificate_expiry));
  }
  return json;
}

Result<ExecutorReport> decode_executor_report(JsonView json) {
  const auto mesos = decode_connection(json["connections"], kMesosKey);
  if (!mesos) return fail(mesos.error());
  const auto api_server = decode_connection(json["connections"], kApiServerKey);
  if (!api_server) return fail(api_server.error());
  const auto runtime = decode_connection(json["connections"], kRuntimeKey);
  if (!runtime) return fail(runtime.error());

  ExecutorReport report{.node = json["node"].string(),
                        .mesos = *mesos,
                        .api_server = *api_server,
                        .runtime = {*runtime, decode_cgroup(json["cgroup"])},
                        .certificate_expiry = parse_time(json["certificateExpiry"].text()),
                        .usage = json["usage"].map(decode_owner_usage),
                        .revision = json["revision"].string(),
                        .upgrade = decode_upgrade_status(json["upgrade"]),
                        .network = decode_network_report(json["network"]),
                        .credentials = http::decode_credentials(json["credentials"])};
  for (const JsonView item : json["pods"].items()) {
    auto pod = decode_pod_report(item);
    if (!pod) return fail(pod.error());
    report.pods.push_back(std::move(*pod));
  }
  return report;
}

Json encode(const ProxyReport& report) {
  Json json = Json::object({{"mode", report.mode}, {"state", to_string(report.state)}});
  json.set("services", Json::array_of(report.services, encode_service_report))
      .set("serviceCount", report.service_count)
      .set("routeChanges", report.route_changes)
      .set_unless_empty("credentials", http::encode_credentials(report.credentials));
  return json;
}

Result<ProxyReport> decode_proxy_report(JsonView json) {
  const auto state = parse_enum(json["state"].text(), ProxyState::kServing);
  if (!state) return fail(state.error(), "the proxy's state");
  return ProxyReport{.mode = json["mode"].string(),
                     .state = *state,
                     .services = json["services"].map(decode_service_report),
                     .service_count = json["serviceCount"].integer(),
                     .route_changes = json["routeChanges"].integer(),
                     .credentials = http::decode_credentials(json["credentials"])};
}

Json encode(const DaemonReport& report) {
  Json json = Json::object({{"ready", report.ready}, {"problems", report.problems}});
  json.set(std::holds_alternative<ExecutorReport>(report.details) ? "executor" : "proxy",
           std::visit([](const auto& details) { return encode(details); }, report.details));
  return json.set_unless_empty("pressures", report.pressures)
      .set_unless_empty("unfinished", report.unfinished)
      .set_unless_empty("objection", report.objection);
}

Result<DaemonReport> decode_daemon_report(JsonView json) {
  const std::optional<bool> ready = json["ready"].optional_boolean();
  if (!ready) return fail("it does not say whether the daemon is ready");
  const auto complete = [&](auto details) {
    return DaemonReport{*ready,
                        json["problems"].strings(),
                        std::move(details),
                        json["pressures"].strings(),
                        json["unfinished"].string(),
                        json["objection"].string()};
  };
  if (json["proxy"]) return decode_proxy_report(json["proxy"]).map(complete);
  return decode_executor_report(json["executor"]).map(complete);
}

}  // namespace minion::contract
