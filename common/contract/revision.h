// What a minion runs, and which changes to that can be made under running pods.
#pragma once

#include <array>
#include <string>
#include <vector>

#include "common/base/json.h"

namespace minion::contract {

// A program, its flags and a set of static pods.
struct Revision {
  std::string id;                      // That of an executor which Mesos starts with it.
  std::string program_digest;          // SHA-256, in hexadecimal.
  std::string static_pods_digest;      // The same, of their zip.
  std::vector<std::string> arguments;  // Those after `minion run`.

  bool operator==(const Revision&) const = default;
};

Json encode_revision(const Revision& revision);
Revision decode_revision(JsonView json);

// In the ExecutorInfo's environment: the revision that a minion starts with, as JSON and without
// the arguments. An executor that lacks it cannot be upgraded in place.
constexpr const char* kRevisionVariable = "MINION_REVISION";

// The flags of `minion run` that are built into a pod when it starts, or that say where a minion
// finds its pods. Changing one takes new pods.
constexpr std::array<std::string_view, 14> kPodFlags = {"docker-endpoint",
                                                        "root-dir",
                                                        "runtime-dir",
                                                        "host-dir",
                                                        "contain-pod-resources",
                                                        "mesos-cgroup-prefix",
                                                        "pod-network",
                                                        "host-port-endpoints",
                                                        "node-ip",
                                                        "cluster-dns",
                                                        "cluster-domain",
                                                        "resolv-conf",
                                                        "seccomp-default",
                                                        "allow-privileged"};

// Whether pods that were started with the flag at `from` can go on with it at `to`.
bool suits_running_pods(std::string_view flag, std::string_view from, std::string_view to);

// "--pod-network changes from "bridge" to "routed""
std::string describe_flag_change(std::string_view flag, std::string_view from, std::string_view to);

}  // namespace minion::contract
