// The Docker Engine API, over its Unix socket.
//
// A refusal fails with Docker's own words and an api::Refusal. A failure without one means
// that no answer came, so the request may or may not have been carried out.
#pragma once

#include <optional>
#include <string>
#include <vector>

#include "common/http/client.h"
#include "executor/runtime/docker/api/refusal.h"
#include "executor/runtime/docker/api/types.h"
#include "executor/runtime/registry_credentials.h"

namespace minion::executor::docker::api {

// "unix:///run/docker.sock" gives "/run/docker.sock".
Result<std::string> socket_path(std::string_view endpoint);

// The value of X-Registry-Auth.
std::string auth_header(const RegistryCredential& credential);

struct CommandResult {
  std::optional<int> exit_code;  // Nothing if it still ran at the timeout.
  pid_t pid = 0;                 // Of one that still runs, which Docker has no call to end.
  std::string output;            // The last 10 KiB.
};

class Events {
 public:
  explicit Events(http::Stream stream) : stream_(std::move(stream)) {}

  // Waits for as long as it takes. The stream's end is a failure.
  Task<Result<Event>> next();

 private:
  http::Stream stream_;
};

// Containers are named by id or by name. Labels select as "KEY" or "KEY=VALUE", and all must match.
class Client {
 public:
  Client(Loop& loop, std::string socket);

  const std::string& socket() const { return socket_; }
  Loop& loop() const { return loop_; }

  // Agrees on the version of the API. Call it first, and again whenever Docker has been away.
  Task<Result<Info>> connect();

  Task<Result<std::optional<Image>>> find_image(std::string name);
  Task<Result<>> pull_image(std::string name, RegistryCredential credential);
  // Makes an image of a tar archive.
  Task<Result<>> import_image(std::string name, std::string archive);

  Task<Result<std::optional<Network>>> find_network(std::string name);
  Task<Result<>> remove_network(std::string id);

  // The answer is decoded as it arrives, so a container that is not wanted takes no memory.
  using IsWanted = std::function<bool(std::string_view id, std::string_view status)>;
  Task<Result<std::vector<ContainerSummary>>> list(std::vector<std::string> labels,
                                                   IsWanted is_wanted = nullptr);
  Task<Result<std::optional<ContainerDetails>>> inspect(std::string container);
  Task<Result<std::string>> create(std::string name, CreateRequest config);  // Gives its id.

  // Each succeeds if the container is that way already. Removing kills, and takes the container's
  // anonymous volumes with it.
  Task<Result<>> start(std::string container);
  Task<Result<>> stop(std::string container, std::chrono::seconds grace);
  Task<Result<>> remove(std::string container);
  Task<Result<>> update(std::string container, Resources resources);

  Task<Result<CommandResult>> run(std::string container, std::vector<std::string> command,
                                  Duration timeout);

  // A tar archive of that path in the container, or of what it links to. Nothing if it is missing.
  Task<Result<std::optional<std::string>>> archive(std::string container, std::string path,
                                                   Bytes largest);

  // What happens to containers from now on.
  Task<Result<Events>> events(std::vector<std::string> labels, std::vector<std::string> actions);

 private:
  friend class StorageCalls;
  friend class StreamCalls;

  http::Request request(std::string method, std::string_view path) const;
  Task<Result<Json>> call(http::Request request);
  Task<Result<http::Stream>> open(http::Request request);
  Task<Result<http::ClientConnection>> open_connection(http::Request request);
  Task<Result<>> follow_progress(http::Request request);
  Task<> time_exec(std::string path, Duration timeout);

  Loop& loop_;
  std::string socket_;
  http::Client http_;
  std::string version_;
  bool drops_log_newlines_ = false;  // See LogDecoder.
  TimePoint last_download_;          // When any pull last received bytes.
};

}  // namespace minion::executor::docker::api
