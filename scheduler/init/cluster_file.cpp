#include "scheduler/init/cluster_file.h"

#include "common/base/strings.h"
#include "common/base/yaml.h"
#include "common/kube/names.h"
#include "scheduler/model/version.h"

namespace minion::scheduler::init {
namespace {

// Each of these three has kubeadm's default.
std::string service_cidr_of(JsonView configuration) {
  return configuration["networking"]["serviceSubnet"].string("10.96.0.0/12");
}
std::string domain_of(JsonView configuration) {
  return configuration["networking"]["dnsDomain"].string("cluster.local");
}
std::string repository_of(JsonView configuration) {
  return configuration["imageRepository"].string("registry.k8s.io");
}

std::string first_text(const ClusterFlags& flags, const Options& options,
                       const std::string& version) {
  const auto line = [](const char* key, const std::string& value) {
    return value.empty() ? "" : fmt::format("{}: {}\n", key, Json(value).dump());
  };
  const auto either = [](const std::string& given, const std::string& usual) {
    return given.empty() ? usual : given;
  };
  // On the overlay the scheduler gives out the Nodes' ranges. Elsewhere the controller manager
  // must.
  const std::string& network = options.settings.pod_network;
  const bool needs_pod_cidrs =
      network == contract::kRoutedNetwork || network == contract::kCniNetwork;
  return "# kubeadm's settings for the control plane, which are the same on each of its hosts.\n"
         "# After a change, run `minion-scheduler init` on one host after the other.\n"
         "apiVersion: kubeadm.k8s.io/v1beta4\n"
         "kind: ClusterConfiguration\n" +
         line("kubernetesVersion", version) +
         line("imageRepository", either(flags.image_repository, repository_of({}))) +
         line("controlPlaneEndpoint", flags.control_plane_endpoint) + "networking:\n" +
         line("  serviceSubnet", either(flags.service_cidr, service_cidr_of({}))) +
         line("  dnsDomain", options.cluster_domain_of_minions()) +
         line("  podSubnet", needs_pod_cidrs ? options.settings.cluster_cidr.str() : "");
}

Result<> check_against_flags(JsonView configuration, const ClusterFlags& flags,
                             const Options& options) {
  for (const auto& [flag, given, key, present] : {
           std::tuple("image-repository", flags.image_repository, "imageRepository",
                      repository_of(configuration)),
           {"service-cidr", flags.service_cidr, "serviceSubnet", service_cidr_of(configuration)},
           {"control-plane-endpoint", flags.control_plane_endpoint, "controlPlaneEndpoint",
            configuration["controlPlaneEndpoint"].string()},
           {"cluster-domain", options.minion_flag("cluster-domain", options.cluster_domain),
            "dnsDomain", domain_of(configuration)},
       }) {
    if (given.empty() || given == present) continue;
    return fail("--{} is {}, but {} in {} is \"{}\"; change that file, or leave the flag out", flag,
                printable(given), key, kClusterFile, printable(present));
  }
  return {};
}

Result<ClusterFile> understand(ClusterFile file, const std::string& origin) {
  const JsonView configuration = file.configuration;
  if (configuration["kind"].text() != "ClusterConfiguration")
    return fail("{} must hold kubeadm's ClusterConfiguration, and nothing else", origin);
  // Without one, kubeadm would ask the internet for the latest.
  if (!Release::parse(configuration["kubernetesVersion"].text()))
    return fail("{} needs a kubernetesVersion, such as v1.34.3", origin);
  if (configuration["etcd"]["external"] ||
      configuration["etcd"]["local"]["dataDir"].string(kEtcdData) != kEtcdData ||
      configuration["certificatesDir"].string("/etc/kubernetes/pki") != "/etc/kubernetes/pki") {
    return fail(
        "{} has an external etcd, a dataDir or a certificatesDir, which init does not support; "
        "make such a control plane with kubeadm itself",
        origin);
  }
  const auto range = Subnet::parse(service_cidr_of(configuration));
  // The tenth address is that of DNS.
  if (!range || range->length > 27 || !range->first.is_ordinary()) {
    return fail(
        "the Services' range \"{}\" of {} is not an IPv4 range of /27 or more, such as "
        "10.96.0.0/12",
        printable(service_cidr_of(configuration)), origin);
  }
  file.service_range = *range;
  file.domain = domain_of(configuration);
  if (!kube::is_subdomain(file.domain))
    return fail("the domain \"{}\" of {} is not a DNS name", printable(file.domain), origin);
  return file;
}

}  // namespace

Result<ClusterFile> choose_cluster_file(const ClusterFlags& flags, const Options& options,
                                        const std::string& kubeadm_version) {
  if (!path_exists(kClusterFile)) {
    const std::string text = first_text(flags, options, kubeadm_version);
    return parse_yaml(text).and_then([&](const std::vector<YamlDocument>& documents) {
      return understand({text, documents.at(0).value}, "the flags");
    });
  }
  const auto document = read_yaml_file(kClusterFile);
  if (!document) return fail(document.error());
  return check_against_flags(document->value, flags, options).and_then([&] {
    return understand({"", document->value}, kClusterFile);
  });
}

Result<> check_change(JsonView applied, JsonView wanted) {
  if (!applied) return {};
  for (const auto& [key, read] :
       {std::pair("serviceSubnet", &service_cidr_of), {"dnsDomain", &domain_of}}) {
    if (read(applied) == read(wanted)) continue;
    return fail("a cluster cannot change its {}; put {} back in {}", key, read(applied),
                kClusterFile);
  }
  const std::string_view from = applied["kubernetesVersion"].text();
  const std::string_view to = wanted["kubernetesVersion"].text();
  const Release running = Release::parse(from).value_or(Release());
  if (Release::parse(to) < running ||
      Release::parse(to) > Release{running.major, running.minor + 1}) {
    return fail("Kubernetes cannot go from {} to {}; go up one minor version at a time, in {}",
                from, printable(to), kClusterFile);
  }
  return {};
}

}  // namespace minion::scheduler::init
