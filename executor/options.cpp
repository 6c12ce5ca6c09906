#include "executor/options.h"

#include <arpa/inet.h>

#include "common/base/strings.h"

namespace minion::executor {
namespace {

Result<> set_dns_servers(std::string_view list, std::vector<std::string>& servers) {
  servers = split(list, ',');
  for (const std::string& server : servers) {
    in6_addr parsed{};
    if (inet_pton(server.find(':') == std::string::npos ? AF_INET : AF_INET6, server.c_str(),
                  &parsed) != 1) {
      return fail("\"{}\" is not an IP address", printable(server));
    }
  }
  return {};
}

template <class T>
FlagSet::Setter set_limit(std::optional<T>& limit, T (Quantity::*amount)() const) {
  return [&limit, amount](std::string_view text) -> Result<> {
    const auto parsed = parse_quantity(text).map(amount);
    if (!parsed) return fail(parsed.error());
    if (parsed->count <= 0) return fail("it must be above zero; leave the flag out for no limit");
    limit = *parsed;
    return {};
  };
}

}  // namespace

void add_flags(FlagSet& flags, Options& options) {
  add_flags(flags, options.node);
  add_flags(flags, options.runtime);
  add_flags(flags, options.server);
  add_flags(flags, options.eviction);
  flags.add("host-dir", options.host_dir,
            "A directory on disk, shared by a host's minions. Under Mesos it has the pods' files.");
  flags.add("static-pods-config", options.static_pods_config,
            "A directory, file or zip of pods to run on this node, watched for changes.");
  add_flags(flags, options.network);
  flags.add(
      "cluster-dns", "IP,...", "",
      [&options](std::string_view list) { return set_dns_servers(list, options.cluster_dns); },
      "The name servers of pods, in place of the node's.");
  flags.add("cluster-domain", options.cluster_domain, "The domain that pods search for Services.");
  flags.add("resolv-conf", options.resolv_conf, "The node's resolver settings, for pods.");
  flags.add("allow-privileged", options.allow_privileged, "Run privileged containers.");
  flags.add("seccomp-default", options.seccomp_default,
            "Give the RuntimeDefault seccomp profile to containers that name none.");
  flags.add("seccomp-profile-root", options.seccomp_profile_root,
            "The directory of Localhost seccomp profiles.");
  flags.add("docker-config", options.registry_config,
            "A Docker config.json whose registry logins every pod may use.");
  flags.add("image-credential-provider-config", options.credential_provider_config,
            "A kubelet's CredentialProviderConfig, or a directory of them, read at each pull.");
  flags.add("image-credential-provider-bin-dir", options.credential_provider_bin_dir,
            "The directory of the credential providers' programs.");
  flags.add("default-container-cpu-request", options.defaults.requests.cpu,
            "Under Mesos, the CPU request of a static pod's container that names none.");
  flags.add("default-container-mem-request", options.defaults.requests.memory,
            "Under Mesos, the memory request of a static pod's container that names none.");
  flags.add("default-container-cpu-limit", "CPUS", "",
            set_limit(options.defaults.limits.cpu, &Quantity::cpu),
            "Under Mesos, the CPU limit of a static pod's container that names none.");
  flags.add("default-container-mem-limit", "SIZE", "",
            set_limit(options.defaults.limits.memory, &Quantity::bytes),
            "Under Mesos, the memory limit of a static pod's container that names none.");
  flags.add("mesos-tls", options.mesos_tls,
            "Speaks TLS to the Mesos agent, as LIBPROCESS_SSL_ENABLED=1 also makes it do.");
  flags.add("mesos-launch-grace-period", options.launch_grace,
            "For how long a task waits for its pod before it fails.");
}

}  // namespace minion::executor
