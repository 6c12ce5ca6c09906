// Divides an amount of memory among Services. It does no I/O, and the outcome does not depend on
// the order in which they came, so every node limits the same ones.
//
// Each namespace is sure of an equal share, and what one leaves goes to the others. In a namespace
// that wants more than its share, the largest Services are limited. Once all of them are down to
// `least`, the newest get nothing.
#pragma once

#include <map>
#include <optional>
#include <string>
#include <vector>

#include "common/base/time.h"
#include "common/base/units.h"

namespace minion::proxy {

class Shares {
 public:
  Shares(Bytes total, Bytes least) : total_(total), least_(least) {}

  // `key` is "NAMESPACE/NAME". To want nothing withdraws the Service.
  void want(const std::string& key, WallTime created, Bytes amount);
  bool is_exceeded() const { return wanted_ > total_; }

  // Works out the limits anew, and gives the keys of the Services whose limit has changed.
  std::vector<std::string> settle();
  // As of the last settle(). There is none for a Service that gets all it wants.
  std::optional<Bytes> limit_of(const std::string& key) const;

 private:
  struct Demand {
    WallTime created;
    Bytes amount;

    bool operator==(const Demand&) const = default;
  };
  using Demands = std::map<std::string, Demand>;
  using Namespace = std::vector<const Demands::value_type*>;
  using Limits = std::map<std::string, Bytes>;

  Limits find_limits() const;
  void divide(Namespace services, Bytes share, Limits& limits) const;

  Bytes total_;
  Bytes least_;
  Bytes wanted_;
  Demands demands_;
  Limits limits_;
  bool changed_ = false;
};

}  // namespace minion::proxy
