// What an agent is sent to become a node: the minion program, its arguments and the static pods.
#pragma once

#include "common/base/files.h"
#include "scheduler/options.h"

namespace minion::scheduler {

struct Payload {
  // A copy in memory, so that replacing the file cannot change what is served under its hash.
  std::shared_ptr<const Fd> program;
  // The path in the URL. Agents cache by URL, so it changes with the content.
  std::string program_path;
  ExecutorTemplate executor;
};

// `authority` is the HOST:PORT at which agents fetch the program.
Result<Payload> load_payload(const Options& options, const std::string& authority);

}  // namespace minion::scheduler
