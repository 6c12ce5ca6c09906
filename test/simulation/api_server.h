// The API server: pods and Nodes by name, watches, and requests that may be lost either way.
#pragma once

#include <algorithm>
#include <vector>

#include "common/contract/task.h"
#include "common/mesos/scheduler_api.h"
#include "scheduler/model/find_in.h"
#include "scheduler/model/pod.h"
#include "world.h"

namespace minion::simulation {

using scheduler::find_in;
using scheduler::Node;
using scheduler::NodePointer;
using scheduler::Pod;
using scheduler::PodPointer;

// Whether a client can reach the API server now.
using CanReach = std::function<bool()>;

template <class T>
class Watch;

template <class T>
struct Store {
  using Pointer = std::shared_ptr<const T>;
  using Objects = std::map<std::string, Pointer>;

  Pointer find(const std::string& name) const {
    const Pointer* found = find_in(objects, name);
    return found != nullptr ? *found : nullptr;
  }
  void put(T object) {
    const std::string name = object.meta.name;
    if (object.meta.uid.empty()) object.meta.uid = kube::Uid(name);
    object.meta.resource_version = std::to_string(++version);
    publish(name, objects[name] = std::make_shared<const T>(std::move(object)));
  }
  void erase(const std::string& name) {
    if (const auto entry = objects.extract(name)) publish(entry.key(), nullptr);
  }
  void publish(const std::string& name, const Pointer& object) {
    for (Watch<T>* watch : watches) watch->offer(name, object);
    for (const auto& observer : observers) observer(name, object);
  }

  Objects objects;
  std::vector<Watch<T>*> watches;
  // These are told of each change at once. The object is null if it has been deleted.
  std::vector<std::function<void(const std::string& name, const Pointer& object)>> observers;
  std::int64_t version = 0;
};

// The scheduler's informer. After a break it lists again, and never sees what came and went in
// between.
template <class T>
class Watch {
 public:
  using Pointer = typename Store<T>::Pointer;
  using OnChange = std::function<void(const Pointer& before, const Pointer& after)>;

  Watch(World& world, Store<T>& store, CanReach reach, std::function<bool(const T&)> selects,
        OnChange on_change, Callback on_synced)
      : world_(world),
        store_(store),
        reach_(std::move(reach)),
        selects_(std::move(selects)),
        on_change_(std::move(on_change)),
        on_synced_(std::move(on_synced)),
        connection_(world) {
    store_.watches.push_back(this);
    connection_.send([this] { list(); });
  }
  ~Watch() { std::erase(store_.watches, this); }

  bool synced() const { return synced_; }
  const typename Store<T>::Objects& objects() const { return objects_; }

  void offer(const std::string& name, const Pointer& object) {
    if (!following_ || (object && !selects_(*object))) return;
    if (!reach_()) return interrupt();
    connection_.send([this, name, object] { take(name, object); });
  }

  void interrupt() {
    following_ = false;
    connection_.renew();
    connection_.after(world_.between(250ms, 5s), [this] { list(); });
  }

 private:
  void list() {
    if (!reach_()) return interrupt();
    following_ = true;
    connection_.send([this, listed = store_.objects] {
      for (const auto& [name, object] : listed) {
        if (selects_(*object)) take(name, object);
      }
      for (const auto& [name, object] : typename Store<T>::Objects(objects_)) {
        if (!listed.contains(name)) take(name, nullptr);
      }
      if (!std::exchange(synced_, true)) on_synced_();
    });
  }

  void take(const std::string& name, const Pointer& after) {
    const Pointer before = std::exchange(objects_[name], after);
    if (!after) objects_.erase(name);
    if (before != after) on_change_(before, after);
  }

  World& world_;
  Store<T>& store_;
  CanReach reach_;
  std::function<bool(const T&)> selects_;
  OnChange on_change_;
  Callback on_synced_;
  Lifetime connection_;
  typename Store<T>::Objects objects_;
  bool following_ = false;
  bool synced_ = false;
};

class ApiServer {
 public:
  explicit ApiServer(World& world) : world_(world) {}

  // Runs `work` in the server, and then what that returns in the client. It is repeated until the
  // client has an answer. A request that is under way outlives its client, so `work` must too.
  void request(Lifetime& client, const CanReach& reach, const std::function<Callback()>& work);

  // The pod's name is the prefix and a number, and its UID is that number. Neither is used again.
  void create_pod(std::string_view prefix, Pod pod);
  std::string name_of(const kube::Uid& pod) const;
  PodPointer find_pod(const kube::Uid& pod) const { return pods.find(name_of(pod)); }

  // A pod that no node has to stop goes at once.
  void delete_pod(const std::string& name, std::chrono::seconds grace);
  void expire_a_watch();

  bool up = true;
  Store<Pod> pods;
  Store<Node> nodes;

 private:
  World& world_;
  std::map<kube::Uid, std::string> pod_names_;
};

}  // namespace minion::simulation
