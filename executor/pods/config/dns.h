// A pod's host name, /etc/hosts and /etc/resolv.conf. No I/O.
#pragma once

#include <string>
#include <vector>

#include "common/kube/pod.h"

namespace minion::executor {

struct ClusterDns {
  std::vector<std::string> servers;
  std::string domain;
};

std::string pod_hostname(const kube::Pod& pod);

// What `hostname` prints: that, or with setHostnameAsFQDN the full name, if it fits.
Result<std::string> kernel_hostname(const kube::Pod& pod, const std::string& cluster_domain);

// `host_file` is the node's own, which a pod on the host's network starts from.
std::string hosts_file(const kube::Pod& pod, const std::string& pod_ip, const ClusterDns& cluster,
                       const std::string& host_file);

kube::DnsConfig parse_resolv_conf(std::string_view text);

struct ResolvConf {
  std::string text;
  std::vector<std::string> omissions;  // What resolvers would not take, in a kubelet's words.
};

// Without cluster servers, the ClusterFirst policies fall back to the node's resolver.
ResolvConf resolv_conf(const kube::Pod& pod, const ClusterDns& cluster,
                       const kube::DnsConfig& node);

}  // namespace minion::executor
