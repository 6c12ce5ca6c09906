// Calls to the Kubernetes API server.
//
// A refusal is an Error with the server's own message and its http_status. A call is tried again a
// few times, with backoff, when the server asks for that (Retry-After), or when doing so is surely
// harmless. Trouble that lasts longer is the caller's to wait out.
#pragma once

#include <string>

#include "common/base/json.h"
#include "common/base/log.h"
#include "common/base/random.h"
#include "common/http/client.h"
#include "common/kube/kubeconfig.h"

namespace minion::kube {

enum class PatchType { kMerge, kStrategic, kJson };

class Client {
 public:
  Client(Loop& loop, Config config);

  Task<Result<Json>> get(std::string path);
  Task<Result<Json>> create(std::string path, const Json& object);
  Task<Result<Json>> replace(std::string path, const Json& object);
  Task<Result<Json>> patch(std::string path, PatchType type, const Json& patch);
  Task<Result<Json>> remove(std::string path, const Json& options);

  // A GET whose body goes on. It fails after `silence` without a byte.
  Task<Result<http::Stream>> open(std::string path, Duration silence);

  // Spaces calls out to `per_second`, after a burst. There is no limit until this is called.
  void limit_rate(int per_second, int burst);

  Loop& loop() const { return loop_; }
  const Config& config() const { return config_; }

  // Set while the server cannot be reached or does not know us. The client logs this itself, once
  // for all its callers.
  const log::Trouble& connection() const { return connection_; }

 private:
  Task<Result<Json>> call(http::Request request);
  Task<Result<http::Stream>> open_with_retries(http::Request request);
  Error connection_failed(Error error);
  Duration take_turn();
  void refresh_credentials();

  Loop& loop_;
  Config config_;
  TimePoint config_read_at_ = Clock::now();
  int rotations_ = 0;
  http::Client http_;
  Random random_ = Random::from_entropy();
  log::Trouble connection_{"the connection to the API server"};
  Duration call_interval_ = 0s;
  int burst_ = 0;
  TimePoint next_turn_;
};

// Whether the same call may succeed later without anybody changing it.
bool is_transient(const Error& error);

// Whether Client::connection() reports this failure, so that the caller need not.
bool is_connection_failure(const Error& error);

}  // namespace minion::kube
