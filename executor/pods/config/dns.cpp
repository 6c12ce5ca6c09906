#include "executor/pods/config/dns.h"

#include <algorithm>

#include "common/base/strings.h"

namespace minion::executor {
namespace {

constexpr std::size_t kLongestHostname = 63;
constexpr std::size_t kLongestKernelHostname = 64;
constexpr std::size_t kMostNameservers = 3;
constexpr std::size_t kMostSearches = 32;
constexpr std::size_t kLongestSearchDomain = 253;
constexpr std::size_t kLongestSearchList = 2048;

void append_new(std::vector<std::string>& list, const std::vector<std::string>& more) {
  for (const std::string& item : more) {
    if (std::find(list.begin(), list.end(), item) == list.end()) list.push_back(item);
  }
}

// "ndots:2" replaces "ndots:5".
void set_option(std::vector<std::string>& options, const std::string& option) {
  const auto name = [](const std::string& text) { return text.substr(0, text.find(':')); };
  std::erase_if(options, [&](const std::string& other) { return name(other) == name(option); });
  options.push_back(option);
}

std::vector<std::string> words_of(std::string line) {
  std::replace_if(
      line.begin(), line.end(), [](char c) { return c == '\t' || c == '\r'; }, ' ');
  std::vector<std::string> words = split(line.substr(0, line.find_first_of("#;")), ' ');
  std::erase(words, "");
  return words;
}

// Some resolvers give up on a domain or a list that is longer than these limits.
void fit_searches(std::vector<std::string>& searches) {
  searches.resize(std::min(searches.size(), kMostSearches));
  std::erase_if(searches,
                [](const std::string& domain) { return domain.size() > kLongestSearchDomain; });
  while (join(searches, " ").size() > kLongestSearchList) searches.pop_back();
}

std::string full_hostname(const kube::Pod& pod, const std::string& cluster_domain) {
  return fmt::format("{}.{}.{}.svc.{}", pod_hostname(pod), pod.spec.subdomain, pod.meta.ns,
                     cluster_domain);
}

}  // namespace

std::string pod_hostname(const kube::Pod& pod) {
  if (!pod.spec.hostname_override.empty()) return pod.spec.hostname_override;
  std::string name = pod.spec.hostname.empty() ? pod.meta.name : pod.spec.hostname;
  name.resize(std::min(name.size(), kLongestHostname));
  name.erase(name.find_last_not_of("-.") + 1);
  return name;
}

Result<std::string> kernel_hostname(const kube::Pod& pod, const std::string& cluster_domain) {
  if (!pod.spec.hostname_is_fqdn || pod.spec.subdomain.empty() || pod.spec.host_network)
    return pod_hostname(pod);
  std::string name = full_hostname(pod, cluster_domain);
  if (name.size() <= kLongestKernelHostname) return name;
  return fail("FQDN {} is too long ({} characters is the max, {} characters requested)", name,
              kLongestKernelHostname, name.size());
}

std::string hosts_file(const kube::Pod& pod, const std::string& pod_ip, const ClusterDns& cluster,
                       const std::string& host_file) {
  std::string text;
  if (pod.spec.host_network) {
    text = "# Kubernetes-managed hosts file (host network).\n" + host_file;
  } else {
    const std::string name = pod_hostname(pod);
    const std::string full = pod.spec.subdomain.empty() || !pod.spec.hostname_override.empty()
                                 ? ""
                                 : full_hostname(pod, cluster.domain) + "\t";
    text = fmt::format(
        "# Kubernetes-managed hosts file.\n127.0.0.1\tlocalhost\n"
        "::1\tlocalhost ip6-localhost ip6-loopback\nfe00::0\tip6-localnet\n"
        "fe00::0\tip6-mcastprefix\nfe00::1\tip6-allnodes\nfe00::2\tip6-allrouters\n{}\t{}{}\n",
        pod_ip, full, name);
  }
  if (!pod.spec.host_aliases.empty()) text += "\n# Entries added by HostAliases.\n";
  for (const kube::HostAlias& alias : pod.spec.host_aliases) {
    text += fmt::format("{}\t{}\n", alias.ip, join(alias.hostnames, "\t"));
  }
  return text;
}

kube::DnsConfig parse_resolv_conf(std::string_view text) {
  kube::DnsConfig config;
  for (const std::string& line : split(text, '\n')) {
    std::vector<std::string> words = words_of(line);
    if (words.size() < 2) continue;
    const std::string keyword = words.front();
    words.erase(words.begin());
    if (keyword == "nameserver") append_new(config.nameservers, {words.front()});
    if (keyword == "search") {
      std::erase(words, ".");
      for (std::string& domain : words) {
        if (domain.ends_with('.')) domain.pop_back();
      }
      config.searches.clear();
      append_new(config.searches, words);
    }
    if (keyword == "options") {
      for (const std::string& option : words) set_option(config.options, option);
    }
  }
  return config;
}

ResolvConf resolv_conf(const kube::Pod& pod, const ClusterDns& cluster,
                       const kube::DnsConfig& node) {
  const kube::DnsPolicy policy = pod.spec.dns_policy;
  const bool wants_cluster = policy == kube::DnsPolicy::kClusterFirstWithHostNet ||
                             (policy == kube::DnsPolicy::kClusterFirst && !pod.spec.host_network);
  kube::DnsConfig config = policy == kube::DnsPolicy::kNone ? kube::DnsConfig{} : node;
  if (wants_cluster && !cluster.servers.empty()) {
    config = {.nameservers = cluster.servers, .options = {"ndots:5"}};
    if (!cluster.domain.empty()) {
      config.searches = {pod.meta.ns + ".svc." + cluster.domain, "svc." + cluster.domain,
                         cluster.domain};
    }
    append_new(config.searches, node.searches);
  }
  append_new(config.nameservers, pod.spec.dns_config.nameservers);
  append_new(config.searches, pod.spec.dns_config.searches);
  for (const std::string& option : pod.spec.dns_config.options) set_option(config.options, option);
  std::vector<std::string> omissions;
  if (config.nameservers.size() > kMostNameservers) {
    config.nameservers.resize(kMostNameservers);
    omissions.push_back(
        "Nameserver limits were exceeded, some nameservers have been omitted, the applied "
        "nameserver line is: " +
        join(config.nameservers, " "));
  }
  const std::size_t searches = config.searches.size();
  fit_searches(config.searches);
  if (config.searches.size() < searches) {
    omissions.push_back(
        "Search Line limits were exceeded, some search paths have been omitted, the applied search "
        "line is: " +
        join(config.searches, " "));
  }

  std::string text;
  if (!config.searches.empty()) text += "search " + join(config.searches, " ") + "\n";
  for (const std::string& server : config.nameservers) text += "nameserver " + server + "\n";
  if (!config.options.empty()) text += "options " + join(config.options, " ") + "\n";
  return {std::move(text), std::move(omissions)};
}

}  // namespace minion::executor
