// The messages of Kubernetes' protocol for exec and attach, v4.channel.k8s.io. No I/O.
#pragma once

#include "executor/server/calls.h"
#include "executor/server/spdy_frames.h"

namespace minion::executor::server {

// The client opens one stream for each of these that it asked for. The others stay zero.
struct CommandStreams {
  spdy::StreamId status = 0;
  spdy::StreamId input = 0;
  spdy::StreamId output = 0;
  spdy::StreamId errors = 0;
  spdy::StreamId resize = 0;

  // Fails for a stream that was not asked for, or that is there already.
  Result<> add(const spdy::Frame& open, const TerminalOptions& options);
  bool complete(const TerminalOptions& options) const;
};

// The Status with which it ends, given the exit code.
std::string final_status(const Result<int>& ending);

// The resize stream is a series of {"Width":80,"Height":24}.
class SizeReader {
 public:
  // The last size that these bytes complete. What is no size is skipped.
  std::optional<docker::TerminalSize> feed(std::string_view bytes);

 private:
  std::string partial_;
};

}  // namespace minion::executor::server
