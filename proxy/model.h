// Turns changes to Services and EndpointSlices into changes to routes. It does no I/O, and a change
// costs in proportion to the Service that it touches, unless the Services want more memory than
// there is for them.
#pragma once

#include <map>
#include <set>

#include "proxy/plan.h"
#include "proxy/shares.h"

namespace minion::proxy {

class Model {
 public:
  using ServicePointer = std::shared_ptr<const Service>;
  using SlicePointer = std::shared_ptr<const Slice>;

  struct Notice {
    ServicePointer service;
    Refusal refusal;

    bool repeats(const Notice& other) const {
      return refusal == other.refusal && service->meta.uid == other.service->meta.uid;
    }
  };
  struct Update {
    RouteChanges routes;
    std::vector<Notice> notices;  // Only those that are new.
  };
  struct Served {
    ServicePointer service;
    Frontend frontend;
    ServiceRoutePointer route;
  };

  // The routes of all Services together cost no more than `memory`.
  explicit Model(Bytes memory = kDefaultServicesMemory);

  // `before` is null for a new object, and `after` for a deleted one.
  void change(const ServicePointer& before, const ServicePointer& after);
  void change(const SlicePointer& before, const SlicePointer& after);
  void set_host(Host host);

  // What has changed since the last call.
  Update sync();

  // These describe the last sync().
  std::size_t service_count() const { return service_count_; }
  ServicePointer owner_of(const Frontend& frontend) const {
    return claims_.at(frontend).front().service;
  }
  std::vector<Served> served(std::size_t most) const;
  std::vector<Notice> notices(std::size_t most) const;

 private:
  struct Entry {
    ServicePointer service;  // Null while only its slices are known.
    Slices slices;
    std::vector<Frontend> frontends;
  };

  // Anyone who may create a Service may name any external address, so addresses can be contested.
  struct Claim {
    ServicePointer service;
    ServiceRoutePointer route;
    bool loss_reported = false;
  };
  using Claims = std::vector<Claim>;  // The first one is served.

  Entry& touch(const std::string& key);
  Plan plan_in_full(const std::string& key) const;
  void note_cost(const std::string& key, Bytes cost);
  std::optional<Bytes> limit_of(const std::string& key) const;
  void adopt(const std::string& key, Plan plan, Update& update);
  void record_refusals(const std::string& key, const ServicePointer& service,
                       std::vector<Refusal> refusals, Update& update);
  void set_claim(const Frontend& frontend, const std::string& key, Claim claim, Update& update);
  void report_conflicts(const Frontend& frontend, Update& update);

  Host host_;
  Shares small_services_;
  Shares large_services_;
  std::map<std::string, Entry> entries_;
  std::set<std::string> stale_;
  std::map<Frontend, Claims> claims_;
  std::set<Frontend> contested_;
  std::map<std::string, std::vector<Notice>> refused_;
  std::size_t service_count_ = 0;
};

}  // namespace minion::proxy
