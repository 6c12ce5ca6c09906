// Kubernetes' API server, as one node sees it. It holds only what that node may see, so it ignores
// namespaces and selectors.
#pragma once

#include <map>
#include <vector>

#include "common/kube/pod.h"
#include "test/fakes/http.h"

namespace minion::fakes {

class ApiServer : public HttpServer {
 public:
  static constexpr const char* kUrl = "http://api";

  using HttpServer::HttpServer;

  // `resource` is as in a path, such as "pods". It gives the object a new resourceVersion.
  void put(const std::string& resource, Json object);
  void remove(const std::string& resource, const std::string& name);
  // Returns null for an object that is not there.
  JsonView find(const std::string& resource, const std::string& name) const;

  // As a client's deletion does, it marks a pod that has a grace period, and removes any other.
  virtual void delete_pod(const std::string& name, std::chrono::seconds grace);

  // Ends each watch of the resource, and forgets its history, so that clients must list again.
  void expire_watches(const std::string& resource);

  // The reason of each event that has been created, in order.
  std::vector<std::string> event_reasons;

 protected:
  // It is called for a write whose preconditions hold.
  virtual void set_pod_status(const std::string& name, const kube::PodStatus& status);
  virtual void record_event(std::string_view body);

 private:
  struct Collection {
    std::map<std::string, Json> objects;
    std::map<std::int64_t, std::string> history;  // The watch event of each revision.
    std::int64_t forgotten_up_to = 0;
    std::vector<std::shared_ptr<HttpCall>> watches;
  };

  void serve(const std::shared_ptr<HttpCall>& call) override;
  void publish(Collection& collection, std::string_view type, Json& object);
  void list(const Collection& collection, HttpCall& call) const;
  void watch(Collection& collection, const std::shared_ptr<HttpCall>& call, std::string_view query);
  void change_pod(const std::string& name, HttpCall& call);
  void patch_node(const std::string& name, HttpCall& call);

  std::int64_t revision_ = 1;
  std::map<std::string, Collection> collections_;
};

// The `status` of a pod as the API server would store it.
Json encode_stored_status(const kube::PodStatus& status);

}  // namespace minion::fakes
