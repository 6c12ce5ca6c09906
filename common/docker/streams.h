// What flows to and from a container: its log, its standard streams, and those of a command in it.
#pragma once

#include <optional>
#include <string>
#include <vector>

#include "common/docker/log_decoder.h"
#include "common/http/client.h"

namespace minion::docker {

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

class Log {
 public:
  Log(Attachment entries, LogDecoder decoder) : entries_(std::move(entries)), decoder_(decoder) {}

  // Some of what the container wrote, or nothing at the end.
  Task<Result<std::string>> read();

 private:
  Attachment entries_;
  LogDecoder decoder_;
};

struct LogQuery {
  bool follow = false;
  bool timestamps = false;
  std::optional<std::int64_t> tail;
  std::optional<WallTime> since;
};

// Output always comes. `tty` must be as the container or the command was made.
struct Wiring {
  bool input = false;
  bool tty = false;
};

struct TerminalSize {
  int columns = 0;
  int rows = 0;

  bool operator==(const TerminalSize&) const = default;
};

struct CommandState {
  pid_t pid = 0;
  std::optional<int> exit_code;
};

// Errors are as the Client's, which must outlive this and its tasks.
class Streams {
 public:
  explicit Streams(Client& client) : client_(client) {}

  Task<Result<Log>> logs(std::string container, LogQuery query, bool tty);
  Task<Result<std::string>> log_tail(std::string container, bool tty, int lines, std::size_t bytes);

  // Fails unless the container runs.
  Task<Result<Attachment>> attach(std::string container, Wiring wiring);
  Task<Result<>> resize_container(std::string container, TerminalSize size);

  // Gives the id that the calls below take. Nothing runs yet.
  Task<Result<std::string>> create_command(std::string container, std::vector<std::string> words,
                                           Wiring wiring);
  Task<Result<Attachment>> start_command(std::string id, Wiring wiring);
  Task<Result<>> resize_command(std::string id, TerminalSize size);
  Task<Result<CommandState>> inspect_command(std::string id);

 private:
  http::Request upgrade_request(std::string_view path, std::string body) const;
  Task<Result<Attachment>> open(http::Request request, bool tty);
  Task<Result<>> resize(std::string path, TerminalSize size);

  Client& client_;
};

}  // namespace minion::docker
