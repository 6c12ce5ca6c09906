// Limits the memory of the requests that are being served, and shares it fairly between
// namespaces. A slot stands for about 130 KiB, the kernel's buffers included, which is what a log
// takes when its client has stopped reading. No I/O.
//
// Any namespace may use all the slots that are free. When none is, the namespace that holds the
// most must give some up to one that holds fewer. The first slot of each unfinished pod is left out
// of that count, so the log of a pod that has no other stream can always be followed.
#pragma once

#include <map>
#include <memory>
#include <set>

#include "common/base/loop.h"
#include "common/http/refusal.h"

namespace minion::executor::server {

class RequestLimiter {
 public:
  static constexpr int kSlots = 192;

  // The pod that a request is about. Requests about the whole node have neither name, and count as
  // one more namespace.
  struct Owner {
    std::string pod_namespace;
    std::string pod;
    auto operator<=>(const Owner&) const = default;
  };

  // Destroying its last copy gives the slots back.
  using Permit = std::shared_ptr<void>;

  explicit RequestLimiter(std::function<std::set<Owner>()> unfinished_pods)
      : unfinished_pods_(std::move(unfinished_pods)) {}

  // `on_revoked` is called if the slots go to another request. It must soon end this one.
  http::OrRefusal<Permit> acquire(const Owner& owner, int slots, Callback on_revoked);

 private:
  using GrantId = std::uint64_t;  // A newer grant has a higher one.
  struct Grant {
    Owner owner;
    int slots = 0;
    Callback on_revoked;
  };

  // The grants to revoke so that the rest fit. `newcomer` is among them if it is to be refused.
  std::vector<GrantId> choose_victims(GrantId newcomer) const;

  std::function<std::set<Owner>()> unfinished_pods_;
  std::map<GrantId, Grant> grants_;
  GrantId last_id_ = 0;
};

}  // namespace minion::executor::server
