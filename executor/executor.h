// `minion executor`: runs pods as a Kubernetes node, and under Mesos as an executor too.
#pragma once

#include <memory>

#include "common/contract/daemon.h"
#include "executor/options.h"
#include "executor/runtime/labels.h"
#include "executor/runtime/runtime.h"

namespace minion::executor {

using OpenRuntime = Result<std::unique_ptr<Runtime>> (*)(Loop&, RuntimeOptions, Owner,
                                                         Runtime::Handlers);

// Takes the instance's lock, so it fails while another executor has the same root directory.
Result<std::unique_ptr<Daemon>> start(Loop& loop, Options options, OpenRuntime open_runtime,
                                      Daemon::OnExit on_exit);

}  // namespace minion::executor
