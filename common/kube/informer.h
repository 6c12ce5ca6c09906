// A decoded copy of a collection, kept current by a Watch.
#pragma once

#include <map>
#include <memory>
#include <set>

#include "common/kube/held_sizes.h"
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
               {.list_begun = [this] { begin_list(); },
                .present = [this](JsonView object) { store(object); },
                .deleted = [this](JsonView object) { erase(decode_meta(object).key()); },
                .list_ended = [this] { end_list(); }}) {}

  // Holds no more than `most` of large objects. Past that, those that HeldSizes picks are replaced
  // by small copies, until a later list finds room for them. Call it before the loop runs.
  void bound(Bytes most, Bytes (*size_of)(const T&), T (*cut_down)(const T&)) {
    bound_.emplace(Bound{HeldSizes(most), size_of, cut_down});
  }

  // Until then, a missing object proves nothing.
  bool synced() const { return synced_; }
  const std::string& problem() const { return watch_.problem(); }

  // By Meta::key().
  const std::map<std::string, Pointer>& objects() const { return objects_; }
  Pointer find(const std::string& key) const {
    const auto found = objects_.find(key);
    return found != objects_.end() ? found->second : nullptr;
  }

  // Keeps another copy in an object's place, until it next changes.
  void replace(Pointer object) { objects_.at(object->meta.key()) = std::move(object); }

 private:
  struct Bound {
    HeldSizes sizes;
    Bytes (*size_of)(const T&);
    T (*cut_down)(const T&);
  };

  void begin_list() {
    for (const auto& entry : objects_) unlisted_.insert(unlisted_.end(), entry.first);
  }

  void store(JsonView object) {
    const Pointer after = std::make_shared<const T>(decode_(object));
    const std::string key = after->meta.key();
    unlisted_.erase(key);
    if (const Pointer known = find(key); known && known->meta.uid != after->meta.uid) erase(key);
    put(key, after);
    if (bound_) count(key, bound_->size_of(*after));
  }

  void put(const std::string& key, const Pointer& after) {
    const Pointer before = std::exchange(objects_[key], after);
    on_change_(before, after);
  }

  void count(const std::string& key, Bytes size) {
    bound_->sizes.set(key, size);
    while (const auto excess = bound_->sizes.take_excess()) {
      put(*excess, std::make_shared<const T>(bound_->cut_down(*objects_.at(*excess))));
    }
    if (bound_->sizes.has_room_for_cut_objects()) watch_.list_again_soon();
  }

  void erase(const std::string& key) {
    unlisted_.erase(key);
    if (const auto node = objects_.extract(key)) on_change_(node.mapped(), nullptr);
    if (bound_) count(key, Bytes());
  }

  void end_list() {
    while (!unlisted_.empty()) erase(std::string(*unlisted_.begin()));
    if (!std::exchange(synced_, true) && on_synced_) on_synced_();
  }

  Decode decode_;
  OnChange on_change_;
  Callback on_synced_;
  std::map<std::string, Pointer> objects_;
  // The keys in objects_ that were known before this list, and have not yet been seen in it.
  std::set<std::string_view> unlisted_;
  std::optional<Bound> bound_;
  bool synced_ = false;
  Watch watch_;
};

}  // namespace minion::kube
