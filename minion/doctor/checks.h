// The checks of `minion doctor`. Each looks at the host as `minion run` would find it with the same
// flags, and changes nothing.
#pragma once

#include "common/base/findings.h"
#include "executor/runtime/diagnosis.h"
#include "minion/run_options.h"

namespace minion::doctor {

Finding finding_of(const executor::RuntimeDiagnosis::Check& check);
Findings check_nftables(const RunOptions& options);
Findings check_pod_network(const RunOptions& options);
Findings check_static_pods(const RunOptions& options);
Findings check_image_credentials(const RunOptions& options);
Findings check_ports(const RunOptions& options);
Findings check_disk(const RunOptions& options, const executor::RuntimeDiagnosis& runtime);
Findings check_credentials(const RunOptions& options);

}  // namespace minion::doctor
