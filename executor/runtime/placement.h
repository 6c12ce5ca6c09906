// Deciding in which cgroup containers belong, and how they get there. docs/cgroups.md has the why.
#pragma once

#include <string>

#include "cgroups/layout.h"
#include "cgroups/limits.h"
#include "common/docker/types.h"
#include "executor/runtime/runtime.h"

namespace minion::executor {

struct Placement {
  enum class Method {
    kNone,    // Wherever Docker puts containers.
    kParent,  // Docker starts them beneath `cgroup`.
    kMove,    // Docker starts them in a systemd scope, and we move them beneath `cgroup`.
  };

  Method method = Method::kNone;
  std::string cgroup;
  cgroups::OverMemory over_memory = cgroups::OverMemory::kKill;

  bool contained() const { return method != Method::kNone; }
  std::string cgroup_of(const ContainerId& id) const { return cgroup + "/" + id.str(); }
  bool operator==(const Placement&) const = default;
};

// What the decision needs to know about this process and its host.
struct HostFacts {
  Result<cgroups::Layout> layout;
  cgroups::Membership own{""};
  std::string mesos_container_id;  // Empty without Mesos.
  std::string prefixed_cgroup;     // The one that --mesos-cgroup-prefix names, if it exists.
  bool root = true;
  bool sees_dockers_processes = true;
  bool root_dir_executes = true;
};

// Changes nothing, so `minion doctor` may call it. The root directory need not exist yet.
HostFacts survey_host(const RuntimeOptions& options, const std::string& root_dir,
                      std::string mesos_container_id);

// The one that Mesos assigned: where the kernel says that we are, or else where the flag says.
Result<std::string> assigned_cgroup(const HostFacts& host);

// The cgroup that is to hold the containers, or nothing. It does not take Docker to tell.
Result<std::string> choose_cgroup(const RuntimeOptions& options, const HostFacts& host);

// How containers could get into that cgroup.
Result<Placement::Method> choose_method(const HostFacts& host, const docker::Info& docker);

// Fails, with the remedy, where containment is asked for and cannot work.
Result<Placement> choose_placement(const RuntimeOptions& options, const HostFacts& host,
                                   const docker::Info& docker);

// Each is one sentence for an operator.
std::string describe(const Placement& placement);
std::string describe_outage(const RuntimeOptions& options, const Error& cause);

}  // namespace minion::executor
