// The calls to the API server that a node makes on its pods' behalf.
#pragma once

#include "common/base/semaphore.h"
#include "common/kube/client.h"

namespace minion::executor {

// The API server lets a pod refer to names that no object can have, and that no URL can carry.
bool can_name_an_object(std::string_view name);

class ApiReader {
 public:
  explicit ApiReader(kube::Client& client) : client_(client) {}

  // Reads the object, or posts `request` if there is one. While the server is known to be away it
  // fails at once, so that a container which can do without the answer is not held up.
  Task<Result<Json>> ask(std::string path, const Json* request = nullptr);

  // The same for an object of the core group. One with an impossible name is not found, and the
  // server is not asked.
  Task<Result<Json>> get(std::string resource, std::string ns, std::string name);

  kube::Client& client() const { return client_; }

 private:
  Task<Result<Json>> ask_once(const std::string& path, const Json* request);
  Task<bool> server_is_away();
  Task<> probe_until_answered();

  kube::Client& client_;
  // Each call takes a connection and may bring megabytes, and a new executor has one for each pod.
  Semaphore calls_{4};
  TimePoint probe_began_;
  Job probe_;
};

}  // namespace minion::executor
