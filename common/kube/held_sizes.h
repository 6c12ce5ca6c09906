// Keeps the sum of an informer's large objects within a bound, by saying which to cut down. No I/O.
//
// It takes the largest object of the namespace that holds the most. So a namespace never loses to
// one that holds more, in whatever order their objects come.
#pragma once

#include <map>
#include <optional>
#include <set>
#include <string>

#include "common/base/units.h"

namespace minion::kube {

class HeldSizes {
 public:
  // An object of this size or less is not counted, and is never cut down.
  static constexpr Bytes kSmall = kibibytes(1);

  explicit HeldSizes(Bytes most) : most_(most) {}

  // `key` is "NAMESPACE/NAME". An object that has gone has no size.
  void set(const std::string& key, Bytes size);

  // While the sum is above the bound, gives the key of an object to cut down, and stops counting
  // it.
  std::optional<std::string> take_excess();

  // Whether objects are cut down although a quarter of the bound is free.
  bool has_room_for_cut_objects() const {
    return !cut_.empty() && total_.count <= most_.count / 4 * 3;
  }

 private:
  using Ranking = std::set<std::pair<Bytes, std::string>>;
  struct Namespace {
    Bytes total;
    Ranking objects;
  };

  Bytes most_;
  Bytes total_;
  std::map<std::string, Bytes> sizes_;
  std::map<std::string, Namespace> namespaces_;
  Ranking namespaces_by_total_;
  std::set<std::string> cut_;
};

}  // namespace minion::kube
