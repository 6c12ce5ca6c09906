// The calls of Docker's API for logs, exec and attach.
#pragma once

#include <optional>
#include <string>
#include <vector>

#include "common/http/client.h"
#include "executor/runtime/docker/api/log_decoder.h"
#include "executor/runtime/streams.h"

namespace minion::executor::docker::api {

class Client;

// One connection to Docker. Destroying it ends no process.
class Attachment {
 public:
  Attachment(http::ClientConnection connection, Framing framing)
      : connection_(std::move(connection)), decoder_(framing) {}

  // Some output, or none at its end.
  Task<Result<std::vector<Output>>> read();

  Task<Result<>> write(std::string input) { return connection_.write(std::move(input)); }
  // With a terminal, or a container whose input stays open, Docker then ends the output too.
  void finish_input() { connection_.finish_writing(); }

 private:
  http::ClientConnection connection_;
  OutputDecoder decoder_;
};

class Log final : public LogReader {
 public:
  Log(Attachment entries, LogDecoder decoder) : entries_(std::move(entries)), decoder_(decoder) {}

  Task<Result<std::string>> read() override;

 private:
  Attachment entries_;
  LogDecoder decoder_;
};

struct CommandState {
  pid_t pid = 0;
  std::optional<int> exit_code;
};

// Errors are as the Client's, which must outlive this and its tasks.
class StreamCalls {
 public:
  explicit StreamCalls(Client& client) : client_(client) {}

  Task<Result<Log>> logs(std::string container, LogQuery query, bool tty);

  // Fails unless the container runs.
  Task<Result<Attachment>> attach(std::string container, StdioOptions stdio);
  Task<Result<>> resize_container(std::string container, TerminalSize size);

  // Gives the id that the calls below take. Nothing runs yet.
  Task<Result<std::string>> create_command(std::string container, std::vector<std::string> words,
                                           StdioOptions stdio);
  Task<Result<Attachment>> start_command(std::string id, StdioOptions stdio);
  Task<Result<>> resize_command(std::string id, TerminalSize size);
  Task<Result<CommandState>> inspect_command(std::string id);

 private:
  http::Request upgrade_request(std::string_view path, std::string body) const;
  Task<Result<Attachment>> open(http::Request request, bool tty);
  Task<Result<>> resize(std::string path, TerminalSize size);

  Client& client_;
};

}  // namespace minion::executor::docker::api
