// Docker as Minion's container runtime. This is the only header in this folder for others to use.
#pragma once

#include <memory>

#include "executor/runtime/diagnosis.h"
#include "executor/runtime/labels.h"
#include "executor/runtime/options.h"
#include "executor/runtime/runtime.h"

namespace minion::executor::docker {

// Fails only for a bad endpoint. A Docker that is away shows in the runtime's state.
Result<std::unique_ptr<Runtime>> open_runtime(Loop& loop, RuntimeOptions options, Owner owner,
                                              Runtime::Handlers handlers);

// Asks Docker, waits a few seconds for its answer, and changes nothing.
RuntimeDiagnosis diagnose(const RuntimeOptions& options, const std::string& root_dir);

}  // namespace minion::executor::docker
