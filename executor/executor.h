// `minion executor`: runs pods on Docker, as a Mesos executor and as a Kubernetes node.
#pragma once

#include <memory>
#include <string>

#include "common/base/loop.h"
#include "common/base/node_options.h"
#include "common/contract/daemon.h"
#include "executor/options.h"

namespace minion::executor {

Result<std::unique_ptr<Daemon>> start(Loop& loop, Options options, Daemon::OnExit on_exit);

}  // namespace minion::executor
