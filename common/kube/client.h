// Calls to the Kubernetes API server.
//
// A refusal is an Error with the server's own message and a kube::Reason. A call is tried again a
// few times, with backoff, when the server asks for that (Retry-After), or when doing so is surely
// harmless. If the trouble lasts longer, the call fails, and the caller must try again.
//
// A call about a Lease is a heartbeat, which cannot wait long for a connection that has died
// silently. After 4 s without an answer it is sent once more, on a new connection.
#pragma once

#include <string>

#include "common/base/condition.h"
#include "common/base/json.h"
#include "common/base/log.h"
#include "common/base/random.h"
#include "common/http/client.h"
#include "common/kube/kubeconfig.h"
#include "common/kube/reason.h"

namespace minion::kube {

enum class PatchType { kMerge, kStrategic, kApply };

class Client {
 public:
  Client(Loop& loop, Config config) : Client(loop, std::move(config), http::client_maker(loop)) {}
  Client(Loop& loop, Config config, const http::MakeTransport& make_transport);

  // `accept` is a media type, for another form of the answer than the usual JSON.
  Task<Result<Json>> get(std::string path, std::string accept = "");
  // Hands over each of a list's objects as it arrives, and gives the rest of the list.
  Task<Result<Json>> list(std::string path, std::string accept,
                          std::function<void(JsonView object)> on_object);
  Task<Result<Json>> create(std::string path, const Json& object);
  Task<Result<Json>> replace(std::string path, const Json& object);
  Task<Result<Json>> patch(std::string path, PatchType type, const Json& patch);
  Task<Result<Json>> remove(std::string path, const Json& options);

  // A GET whose body is streamed, as for a watch. It fails after `silence` without a byte, and is
  // not subject to the rate limit.
  Task<Result<http::Stream>> open(std::string path, Duration silence, std::string accept = "");

  // etcd's revision, as it was at some time after `since`. Callers share the answers.
  Task<Result<std::int64_t>> revision(TimePoint since);

  // Spaces calls out to `per_second`, after a burst. There is no limit until this is called.
  void limit_rate(int per_second, int burst);

  Loop& loop() const { return loop_; }
  const Config& config() const { return config_; }
  const http::Credentials& credentials() const { return credentials_; }

  // Set while the server cannot be reached or rejects our credentials. The client logs this itself,
  // once for all its callers.
  const log::ThrottledWarning& connection() const { return connection_; }

  // How many tries have found the server away. Retries hide a short outage from a caller otherwise.
  std::uint64_t missed_tries() const { return missed_tries_; }

 private:
  // A heartbeat has a short timeout, and a stream skips the rate limit.
  enum class Kind { kOrdinary, kHeartbeat, kStream };

  Task<Result<Json>> call(http::Request request, Kind kind = Kind::kOrdinary,
                          std::function<void(JsonView)> on_item = {});
  Task<Result<http::Stream>> open_with_retries(http::Request request, Kind kind);
  Error connection_failed(Error error);
  // Books the next call with the rate limit, and gives how long that call must wait.
  Duration reserve_call();
  Task<> refresh_credentials();
  Task<> read_kubeconfig();

  Loop& loop_;
  Config config_;
  http::Credentials credentials_ = config_.credentials();
  TimePoint config_read_at_ = loop_.now();
  int rotations_ = 0;  // How often the credentials have changed.
  std::unique_ptr<http::Transport> http_;
  Random random_ = loop_.make_random();
  log::ThrottledWarning connection_{"the connection to the API server"};
  std::uint64_t missed_tries_ = 0;
  Duration call_interval_ = 0s;
  int burst_ = 0;
  TimePoint next_call_at_;
  std::int64_t revision_ = 0;
  TimePoint revision_asked_at_ = TimePoint::min();
  minion::Condition kubeconfig_read_;
  Job kubeconfig_reader_;
};

// For a JsonStream. No part of Minion reads an object's managedFields, which can be most of it.
bool is_managed_fields(std::string_view parent, std::string_view key);

// Whether the same call may succeed later without anybody changing it.
bool is_transient(const Error& error);

// Whether Client::connection() reports this failure, so that the caller need not.
bool is_connection_failure(const Error& error);

}  // namespace minion::kube
