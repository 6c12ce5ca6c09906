// The messages of Kubernetes' protocols for exec and attach. No I/O.
#pragma once

#include "executor/server/protocols.h"
#include "executor/server/stream_options.h"

namespace minion::executor::server {

// The streams of a request: one for the status, and one for each of the others that it asks for.
std::vector<Channel> command_channels(const RemoteCommandOptions& options,
                                      const Protocol& protocol);

// An id is zero until the client has opened the stream.
struct CommandStreams {
  StreamId status = 0;
  StreamId input = 0;
  StreamId output = 0;
  StreamId errors = 0;
  StreamId resize = 0;

  // Takes the stream out of `awaited`, and fails if it is not there.
  Result<> add(const StreamEvent& opening, std::vector<Channel>& awaited);
};

// What the server sends on the status stream when the command has ended.
std::string final_status(const Result<int>& exit_code, const Protocol& protocol);

// The resize stream is a series of {"Width":80,"Height":24}.
class SizeReader {
 public:
  // Gives the last size that these bytes complete, and skips whatever is not a size.
  std::optional<TerminalSize> feed(std::string_view bytes);

 private:
  std::string partial_;
};

}  // namespace minion::executor::server
