// Bounds something that the executor spends on pods' behalf. No I/O.
#pragma once

#include <map>
#include <vector>

#include "common/kube/meta.h"

namespace minion::executor {

// Each pod has an allowance that no other can take from it, and beyond those all share a reserve.
class Allowances {
 public:
  struct Charge {
    kube::Uid payer;  // Empty for the reserve.
    std::int64_t amount = 0;
  };

  Allowances(std::int64_t allowance, std::int64_t reserve)
      : allowance_(allowance), reserve_(reserve) {}

  // Refunds `charge`, and then charges `amount` to the first of the pods that has room, or else to
  // the reserve. Returns whether there was room anywhere.
  bool renew(Charge& charge, std::int64_t amount, std::vector<kube::Uid> pods);
  void refund(Charge& charge);

 private:
  std::int64_t allowance_;
  std::int64_t reserve_;
  std::map<kube::Uid, std::int64_t> spent_;  // By payer.
};

}  // namespace minion::executor
