// Shares out the memory for requests that are being served. A seat stands for about 130 KiB, the
// kernel's buffers included, which is what a log holds when its reader has stopped. No I/O.
//
// Any namespace may use all the seats that are free. When none is, the namespace that holds the
// most must give some up to one that holds fewer. Each unfinished pod's first seat is left out of
// that count, so the log of a pod that has no other stream can always be followed.
#pragma once

#include <map>
#include <memory>
#include <set>

#include "common/base/loop.h"
#include "executor/server/calls.h"

namespace minion::executor::server {

class Seats {
 public:
  static constexpr int kAll = 192;

  // Requests about the whole node have neither name, and count as one more namespace.
  struct Holder {
    std::string pod_namespace;
    std::string pod;
    auto operator<=>(const Holder&) const = default;
  };

  // They are given back when it is destroyed.
  using Ticket = std::shared_ptr<void>;

  explicit Seats(std::function<std::set<Holder>()> unfinished_pods)
      : unfinished_pods_(std::move(unfinished_pods)) {}

  // `on_revoked` is called if the seats go to another request. It must soon end this one.
  Result<Ticket> take(const Holder& holder, int count, Callback on_revoked);

 private:
  using Number = std::uint64_t;
  struct Grant {
    Holder holder;
    int count = 0;
    Callback on_revoked;
  };

  // The grants to revoke so that the rest fit. `newcomer` is among them if it is to be refused.
  std::vector<Number> choose_victims(Number newcomer) const;

  std::function<std::set<Holder>()> unfinished_pods_;
  std::map<Number, Grant> grants_;
  Number granted_ = 0;
};

}  // namespace minion::executor::server
