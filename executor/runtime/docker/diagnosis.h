// Judges whether this Docker can run and contain pods, and words the remedies.
#pragma once

#include "executor/runtime/containment/cgroup_plan.h"
#include "executor/runtime/diagnosis.h"
#include "executor/runtime/docker/api/types.h"

namespace minion::executor::docker {

// How this Docker's containers could get into a cgroup of our choice.
Result<CgroupPlan::Method> choose_method(const HostFacts& host, const api::Info& docker);

// One sentence for an operator, about a Docker that cannot be reached.
std::string describe_outage(const RuntimeOptions& options, const Error& cause);

// Judges what inspect_host() and Docker have said. No I/O.
RuntimeDiagnosis diagnose(const RuntimeOptions& options, const HostFacts& host,
                          const Result<api::Info>& docker);

}  // namespace minion::executor::docker
