// A decoded copy of a collection, kept current by a Watch.
#pragma once

#include <map>
#include <memory>

#include "common/kube/meta.h"
#include "common/kube/watch.h"

namespace minion::kube {

// T has a Meta named `meta`.
template <class T>
class Informer {
 public:
  using Pointer = std::shared_ptr<const T>;
  using Decode = std::function<T(JsonView object)>;

  // `before` is null for a new object, and `after` for a deleted one. They never differ in UID: a
  // new object under an old name is a deletion and then an addition. They may be equal,
  // since a new list reports every object: a restored etcd gives old versions to new contents.
  using OnChange = std::function<void(const Pointer& before, const Pointer& after)>;

  // `on_synced` is called once, when the first list is complete.
  Informer(Client& client, Query query, Decode decode, OnChange on_change, Callback on_synced = {})
      : decode_(std::move(decode)),
        on_change_(std::move(on_change)),
        on_synced_(std::move(on_synced)),
        watch_(client, std::move(query),
               {.list_begun = [this] { unlisted_ = objects_; },
                .present = [this](JsonView object) { store(object); },
                .deleted = [this](JsonView object) { erase(decode_meta(object).key()); },
                .list_ended = [this] { end_list(); }}) {}

  // Until then, a missing object proves nothing.
  bool synced() const { return synced_; }
  const std::string& problem() const { return watch_.problem(); }

  // By Meta::key().
  const std::map<std::string, Pointer>& objects() const { return objects_; }
  Pointer find(const std::string& key) const {
    const auto found = objects_.find(key);
    return found != objects_.end() ? found->second : nullptr;
  }

  // Keeps a smaller copy in an object's place, until it next changes.
  void replace(Pointer object) { objects_.at(object->meta.key()) = std::move(object); }

 private:
  void store(JsonView object) {
    const Pointer after = std::make_shared<const T>(decode_(object));
    const std::string key = after->meta.key();
    unlisted_.erase(key);
    if (const Pointer known = find(key); known && known->meta.uid != after->meta.uid) erase(key);
    const Pointer before = std::exchange(objects_[key], after);
    on_change_(before, after);
  }

  void erase(const std::string& key) {
    if (const auto node = objects_.extract(key)) on_change_(node.mapped(), nullptr);
  }

  void end_list() {
    for (const auto& entry : std::exchange(unlisted_, {})) erase(entry.first);
    if (!std::exchange(synced_, true) && on_synced_) on_synced_();
  }

  Decode decode_;
  OnChange on_change_;
  Callback on_synced_;
  std::map<std::string, Pointer> objects_;
  std::map<std::string, Pointer> unlisted_;  // Known before this list, and not yet seen in it.
  bool synced_ = false;
  Watch watch_;
};

}  // namespace minion::kube
