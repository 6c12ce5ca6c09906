#include "scheduler/options.h"

#include <algorithm>

#include "common/base/strings.h"
#include "scheduler/model/find_in.h"
#include "scheduler/model/minion_flags.h"
#include "scheduler/model/node.h"

namespace minion::scheduler {
namespace {

template <class T, class Parse>
FlagSet::Setter parse_into(T& variable, Parse parse) {
  return [&variable, parse](std::string_view text) -> Result<> {
    auto value = parse(text);
    if (!value) return fail(value.error());
    variable = std::move(*value);
    return {};
  };
}

bool is_bare_number(std::string_view text) {
  return !text.empty() && text.find_first_not_of("0123456789.") == std::string_view::npos;
}

// Mesos gives these values as bare numbers of megabytes or seconds, so the flags accept those too.

Result<Bytes> parse_memory(std::string_view text) {
  return parse_quantity(fmt::format("{}{}", text, is_bare_number(text) ? "Mi" : ""))
      .map(&Quantity::bytes);
}

Result<Millicpu> parse_cpu(std::string_view text) {
  return parse_quantity(text).map(&Quantity::cpu);
}

Result<Duration> parse_seconds(std::string_view text) {
  return parse_duration(fmt::format("{}{}", text, is_bare_number(text) ? "s" : ""));
}

Result<mesos::Roles> parse_some_roles(std::string_view text) {
  mesos::Roles roles = parse_roles(text);
  if (roles.empty()) return fail("it names no role; \"*\" stands for unreserved resources");
  return roles;
}

Result<Strategy> parse_strategy(std::string_view text) {
  if (text == "spread") return Strategy::kSpread;
  if (text == "pack") return Strategy::kPack;
  return fail("\"{}\" is neither spread nor pack", printable(text));
}

Result<Visibility> parse_visibility(std::string_view text) {
  if (text == "none") return Visibility::kNone;
  if (text == "summary") return Visibility::kSummary;
  if (text == "full") return Visibility::kFull;
  return fail("\"{}\" is not one of none, summary and full", printable(text));
}

Result<Subnet> parse_cluster_cidr(std::string_view text) {
  const auto range = Subnet::parse(std::string(text));
  if (!range) return fail("\"{}\" is not an IPv4 range, such as 10.224.0.0/11", printable(text));
  if (range->length > kNodeRangeLength) {
    return fail("{} is too small, since each node takes a /{}", *range, kNodeRangeLength);
  }
  // Whether an address is ordinary depends only on its first 16 bits.
  for (std::uint32_t prefix = range->first.bits >> 16U; prefix <= range->last().bits >> 16U;
       ++prefix) {
    if (Ipv4{prefix << 16U}.is_ordinary()) continue;
    return fail("{} holds loopback, link-local, multicast or reserved addresses", *range);
  }
  return *range;
}

void add_port_flags(FlagSet& flags, Options& options) {
  flags.add("address", options.address,
            "The IP address to listen on, in place of the one that reaches the master.");
  flags.add("port", options.port, 1, 65535,
            "The port of the minion, the page, health and metrics.");
  flags.add("advertised-address", options.advertised_address,
            "The HOST or HOST:PORT at which agents reach this scheduler, if that differs.");
  flags.add("framework-weburi", options.framework_weburi,
            "The page that Mesos links to, in place of the leader's own.");
  add_flags(flags, options.tls, "the scheduler's port");
  flags.add("anonymous-access", "none|summary|full", "summary",
            parse_into(options.anonymous, parse_visibility),
            "What the page and /metrics show without a login. A summary has totals and problems, "
            "and no lists.");
}

void add_issuer_flags(FlagSet& flags, Options& options) {
  flags.add("issue-node-certificates", options.settings.issues_certificates,
            "Has each minion's certificates signed, so that agents need no kubeconfig.");
  flags.add("insecure-trust-unauthenticated-executors", options.issuer.trust_any_executor,
            "Issues them even on agents that let any caller speak as an executor.");
  flags.add("node-certificate-lifetime", options.issuer.lifetime,
            "How long they last, unless the signer allows less. They are renewed half way.");
  flags.add("minion-api-server", options.issuer.api_server,
            "The API server's URL for those nodes, in place of the one in --kubeconfig.");
}

void add_connection_flags(FlagSet& flags, Options& options) {
  add_cluster_flags(flags, options);
  flags.add("kube-api-qps", options.kube_api_qps, 1, 100'000,
            "Calls a second to the API server, each for pods, nodes, endpoints and events. "
            "Idle nodes' Leases do not count.");
  flags.add("kube-api-burst", options.kube_api_burst, 1, 100'000,
            "Calls that may be made at once, before --kube-api-qps applies.");
  add_master_flags(flags, options);
  flags.add("framework-name", options.framework_name, "The name that Mesos shows.");
  flags.add("mesos-user", options.mesos_user, "The user that minions run as.");
  flags.add("failover-timeout", "DURATION", "100 years",
            parse_into(options.failover_timeout, parse_seconds),
            "How long Mesos keeps the pods running while no scheduler is subscribed.");
  flags.add("reconcile-interval", "DURATION", format_duration(options.settings.reconcile_interval),
            parse_into(options.settings.reconcile_interval, parse_seconds),
            "How often every task is checked with the master; 0 for only on subscribing.");
  flags.add("ha", options.ha, "Makes this one of several replicas, of which an elected one acts.");
}

void add_executor_flags(FlagSet& flags, Options& options) {
  flags.add("minion-path", options.minion_path,
            "The minion program to serve, in place of the one beside this program.");
  flags.add("minion-kubeconfig", options.minion_kubeconfig,
            "The path, on the agents, of each node's kubeconfig.");
  flags.add("minion-arg", options.minion_args, "An argument for `minion run`, handed on as it is.");
  flags.add("static-pods-config", options.static_pods_config,
            "A directory, file or zip of pods that run wherever a minion does. It is read once.");
  flags.add("run-on-all-agents", options.settings.run_on_all_agents,
            "Starts a minion, and so the static pods, even on agents that have no other pod.");
  flags.add("executor-suicide-timeout", options.settings.idle_executor_timeout,
            "How long a minion may be idle before it is shut down; 0s for ever.");
  flags.add("upgrade-min-ready", options.settings.upgrade_min_ready,
            "How long a minion that is upgraded in place must be healthy before it is accepted.");
  flags.add(
      "upgrade-timeout", options.settings.upgrade_timeout,
      "How long each stage of an upgrade in place may take, such as the download or the trial.");
  flags.add("mesos-executor-cpus", options.executor_size.cpu, "The CPU of a minion itself.");
  flags.add("mesos-executor-mem", "SIZE", options.executor_size.memory.str(),
            parse_into(options.executor_size.memory, parse_memory),
            "The memory of a minion itself. A bare number counts MiB.");
  flags.add("mesos-min-task-disk", "SIZE", options.settings.least_task_disk.str(),
            parse_into(options.settings.least_task_disk, parse_memory),
            "The least disk of a task that has any, so that the minion's files trip no quota.");
  flags.add("cluster-dns", options.cluster_dns, "The DNS server's address, for pods.");
  flags.add("cluster-domain", options.cluster_domain, "The cluster's DNS domain, for pods.");
  flags.add("allow-privileged", options.allow_privileged, "Lets pods have privileged containers.");
}

void add_network_flags(FlagSet& flags, Options& options) {
  Settings& settings = options.settings;
  flags.add("pod-network", settings.pod_network,
            "How pods are connected: overlay, routed, cni, bridge, or a Docker network's name.");
  flags.add(
      "cluster-cidr", "CIDR", settings.cluster_cidr.str(),
      parse_into(settings.cluster_cidr, parse_cluster_cidr),
      "The pods' addresses on the overlay. Each Node that has no podCIDR gets a /24 of them.");
  flags.add("host-port-endpoints", options.host_port_endpoints,
            "Gives each declared port a host port, and makes Services resolve to those. It is on "
            "unless --pod-network is overlay or cni.");
  flags.add("node-ports-on-all-agents", settings.node_ports_on_all_agents,
            "Keeps a minion on every agent while some Service has a node port, so that every Ready "
            "Node serves it.");
}

void add_placement_flags(FlagSet& flags, Settings& settings) {
  flags.add("agent-selector", "SELECTOR", "", parse_into(settings.agent_selector, parse_selector),
            "Uses only the agents whose attributes match, as in rack=a,!spot.");
  flags.add("mesos-framework-roles", "ROLE,...", "*",
            parse_into(settings.framework_roles, parse_some_roles),
            "The roles to take offers in. * stands for unreserved resources.");
  flags.add("mesos-default-pod-roles", "ROLE,...", "*",
            parse_into(settings.default_pod_roles, parse_some_roles),
            "The roles, best first, of a pod that names none.");
  contract::Defaults& defaults = settings.defaults;
  flags.add("default-container-cpu-request", defaults.requests.cpu,
            "The CPU that is counted for a container that names none.");
  flags.add(
      "default-container-mem-request", "SIZE", defaults.requests.memory.str(),
      parse_into(defaults.requests.memory, parse_memory),
      "The memory that is counted for a container that names none. A bare number counts MiB.");
  flags.add("default-container-cpu-limit", "CPUS", "", parse_into(defaults.limits.cpu, parse_cpu),
            "The CPU limit of a container that names none.");
  flags.add("default-container-mem-limit", "SIZE", "",
            parse_into(defaults.limits.memory, parse_memory),
            "The memory limit of a container that names none. A bare number counts MiB.");
  flags.add("placement-strategy", "spread|pack", "spread",
            parse_into(settings.strategy, parse_strategy),
            "Whether the emptiest or the fullest agent is preferred.");
  flags.add("preemption", settings.preemption,
            "Evicts pods of a lower priority for one that fits nowhere.");
  flags.add("rebalance-interval", settings.rebalance_interval,
            "How often one pod may be evicted so that it runs in a better place; 0s for never.");
  flags.add("maintenance-lead-time", settings.maintenance_lead_time,
            "How long before an agent's maintenance window its pods are evicted.");
  flags.add("bind-timeout", settings.bind_timeout,
            "How long a pod waits for its volumes on the chosen node before it is placed again.");
  flags.add("initial-pod-backoff", settings.initial_pod_backoff,
            "The wait after a pod's first failed launch. It doubles with each.");
  flags.add("max-pod-backoff", settings.max_pod_backoff, "The longest wait after a failed launch.");
  flags.add("bound-pod-timeout", settings.bound_pod_timeout,
            "How long a pod that has a nodeName may wait for a task before it is failed.");
  flags.add("lost-agent-timeout", settings.lost_agent_timeout,
            "How long the master may lack an agent before its Node is deleted.");
}

void settle_network(Options& options) {
  std::string& network = options.settings.pod_network;
  network = options.minion_flag("pod-network", network);
  if (network.empty()) network = contract::kOverlayNetwork;
  options.settings.host_port_endpoints = options.host_port_endpoints.value_or(
      network != contract::kOverlayNetwork && network != contract::kCniNetwork);
}

Result<> check_roles(const Settings& settings) {
  const mesos::Roles& ours = settings.framework_roles;
  for (const std::string& role : settings.default_pod_roles) {
    if (std::count(ours.begin(), ours.end(), role) > 0) continue;
    return fail(
        "--mesos-default-pod-roles has \"{}\", which is not among --mesos-framework-roles ({}); "
        "change one of them",
        printable(role), printable(join(ours, ",")));
  }
  return {};
}

Result<> check_sizes(const Options& options) {
  const auto check = [](contract::CpuAndMemory size, Bytes least, std::string_view cpu_flag,
                        std::string_view memory_flag) -> Result<> {
    if (size.cpu < Millicpu(10)) return fail("--{} must be at least 10m", cpu_flag);
    if (size.memory < least || size.memory > mebibytes(1 << 20)) {
      return fail("--{} is {}; it must be from {} to 1Ti, and a bare number counts MiB",
                  memory_flag, size.memory, least);
    }
    return {};
  };
  const contract::Defaults& defaults = options.settings.defaults;
  const contract::Limits limits = defaults.without_task_limits().limits;
  // Docker refuses a container of less than 6 MiB.
  return check(defaults.requests, mebibytes(6), "default-container-cpu-request",
               "default-container-mem-request")
      .and_then([&] {
        return check({*limits.cpu, *limits.memory}, mebibytes(6), "default-container-cpu-limit",
                     "default-container-mem-limit");
      })
      .and_then([&] {
        return check(options.executor_size, mebibytes(32), "mesos-executor-cpus",
                     "mesos-executor-mem");
      });
}

Result<> check_issuer(const Options& options) {
  const IssuerOptions& issuer = options.issuer;
  if (!options.settings.issues_certificates) {
    if (!issuer.trust_any_executor && issuer.api_server.empty()) return {};
    return fail("--{} needs --issue-node-certificates",
                issuer.trust_any_executor ? "insecure-trust-unauthenticated-executors"
                                          : "minion-api-server");
  }
  if (!options.minion_kubeconfig.empty()) {
    return fail("give --issue-node-certificates or --minion-kubeconfig, not both");
  }
  if (!issuer.api_server.empty() && !issuer.api_server.starts_with("https://")) {
    return fail("--minion-api-server must be an https:// URL");
  }
  return {};
}

Result<> check_durations(const Options& options) {
  const Settings& settings = options.settings;
  constexpr Duration kYear = 24h * 365;
  for (const auto& [flag, value, least] : {
           std::tuple<const char*, Duration, Duration>{"initial-pod-backoff",
                                                       settings.initial_pod_backoff, 100ms},
           {"max-pod-backoff", settings.max_pod_backoff, settings.initial_pod_backoff},
           {"bound-pod-timeout", settings.bound_pod_timeout, 1s},
           {"executor-suicide-timeout", settings.idle_executor_timeout,
            settings.idle_executor_timeout == 0s ? 0s : 1s},
           {"bind-timeout", settings.bind_timeout, 1s},
           {"upgrade-min-ready", settings.upgrade_min_ready, 0s},
           {"upgrade-timeout", settings.upgrade_timeout, 1s},
           {"maintenance-lead-time", settings.maintenance_lead_time, 0s},
           {"rebalance-interval", settings.rebalance_interval,
            settings.rebalance_interval == 0s ? 0s : 1s},
           {"node-certificate-lifetime", options.issuer.lifetime, 10min},
           {"lost-agent-timeout", settings.lost_agent_timeout, 1s},
           {"reconcile-interval", settings.reconcile_interval,
            settings.reconcile_interval == 0s ? 0s : 1s},
       }) {
    if (value < least || value > kYear) {
      return fail("--{} must be from {} to a year", flag, format_duration(least));
    }
  }
  if (options.failover_timeout < 1s) {
    return fail(
        "--failover-timeout must be at least 1s, or any lost connection would end all pods");
  }
  return {};
}

}  // namespace

std::string Options::minion_flag(std::string_view name, const std::string& own_value) const {
  const StringMap handed_on = flags_in(minion_args);
  const std::string* given = find_in(handed_on, name);
  return given != nullptr ? *given : own_value;
}

void add_cluster_flags(FlagSet& flags, Options& options) {
  flags.add(
      "kubeconfig", options.kubeconfig,
      "How to reach the API server. The scheduler needs it; a command falls back on kubectl's.");
  flags.add("scheduler-name", options.settings.scheduler_name,
            "The schedulerName of the pods that the scheduler places.");
}

void add_master_flags(FlagSet& flags, Options& options) {
  Masters& masters = options.masters;
  flags.add(
      "mesos-master", "MASTERS", "localhost:5050",
      parse_into(masters.location, parse_master_location),
      "HOST:PORT,... or zk://HOST:PORT,.../PATH, or file:///PATH to a file that holds either.");
  flags.add("mesos-authentication-principal", masters.credentials.principal,
            "The framework's principal. Mesos lets no framework change it.");
  flags.add("mesos-authentication-secret-file", "FILE", "",
            parse_into(masters.credentials.secret, read_secret),
            "Holds the principal's secret, for HTTP basic authentication to the master.");
  flags.add("mesos-tls", masters.tls,
            "Speaks TLS to Mesos, as https:// and each of the three files also make it do.");
  flags.add("mesos-ca-file", masters.ca_file,
            "The authorities of Mesos's certificates, in place of the host's.");
  flags.add("mesos-cert-file", masters.certificate_file, "A client certificate for Mesos.");
  flags.add("mesos-key-file", masters.key_file, "The key of --mesos-cert-file.");
}

void add_flags(FlagSet& flags, Options& options) {
  add_connection_flags(flags, options);
  add_port_flags(flags, options);
  add_issuer_flags(flags, options);
  add_executor_flags(flags, options);
  add_network_flags(flags, options);
  add_placement_flags(flags, options.settings);
}

void add_unlisted_flags(FlagSet& flags, Options& options) {
  FlagSet all("", "", "");
  add_flags(all, options);
  flags.adopt(all);
}

Result<> check_cluster_options(Options& options) {
  if (options.kubeconfig.empty()) {
    return fail("--kubeconfig is missing; give the file that says how to reach the API server");
  }
  const std::string& name = options.settings.scheduler_name;
  if (name.empty() || name.size() > 63 || node_name_for(name) != name) {
    return fail("--scheduler-name \"{}\" must be at most 63 lower-case letters, digits, - and .",
                printable(name));
  }
  const mesos::Credentials& login = options.masters.credentials;
  if (!login.secret.empty() &&
      (login.principal.empty() || login.principal.find(':') != std::string::npos)) {
    return fail("a secret needs a --mesos-authentication-principal, which may hold no colon");
  }
  return load_tls(options.masters);
}

Result<> check_api_for_nodes(const Options& options, const kube::Config& config) {
  if (!options.settings.issues_certificates ||
      (!config.tls.insecure && config.server.starts_with("https://"))) {
    return {};
  }
  return fail("--issue-node-certificates needs an https server with a certificate-authority in {}",
              config.path);
}

Result<> check_options(Options& options) {
  if (auto checked = check_cluster_options(options); !checked) return checked;
  if (!options.advertised_address.empty()) {
    const auto parsed = mesos::parse_masters(options.advertised_address);
    if (!parsed || parsed->size() != 1 ||
        options.advertised_address.find('/') != std::string::npos) {
      return fail("--advertised-address \"{}\" is not HOST or HOST:PORT",
                  printable(options.advertised_address));
    }
  }
  settle_network(options);
  return check_roles(options.settings)
      .and_then([&] { return check_sizes(options); })
      .and_then([&] { return check_durations(options); })
      .and_then([&] { return check_issuer(options); })
      .and_then([&] { return check_certificate_files(options.tls); });
}

}  // namespace minion::scheduler
