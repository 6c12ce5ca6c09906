// The messages of Kubernetes' protocol for exec and attach, v4.channel.k8s.io. No I/O.
#pragma once

#include "executor/server/spdy_frames.h"
#include "executor/server/stream_options.h"

namespace minion::executor::server {

// The client opens a stream for the status, and one for each of the others that its request asked
// for. An id is zero until then.
struct CommandStreams {
  spdy::StreamId status = 0;
  spdy::StreamId input = 0;
  spdy::StreamId output = 0;
  spdy::StreamId errors = 0;
  spdy::StreamId resize = 0;

  // Fails for a stream that was not asked for, or that is there already.
  Result<> add(const spdy::Frame& open, const RemoteCommandOptions& options);
  bool complete(const RemoteCommandOptions& options) const;
};

// The Status that the server sends on the status stream when the command has ended.
std::string final_status(const Result<int>& exit_code);

// The resize stream is a series of {"Width":80,"Height":24}.
class SizeReader {
 public:
  // Gives the last size that these bytes complete, and skips whatever is not a size.
  std::optional<TerminalSize> feed(std::string_view bytes);

 private:
  std::string partial_;
};

}  // namespace minion::executor::server
