#include "executor/pods/config/allowances.h"

namespace minion::executor {

bool Allowances::renew(Charge& charge, std::int64_t amount, std::vector<kube::Uid> pods) {
  refund(charge);
  pods.emplace_back();
  for (const kube::Uid& payer : pods) {
    const auto known = spent_.find(payer);
    const std::int64_t total = amount + (known != spent_.end() ? known->second : 0);
    if (total > (payer.empty() ? reserve_ : allowance_)) continue;
    spent_[payer] = total;
    charge = {payer, amount};
    return true;
  }
  return false;
}

void Allowances::refund(Charge& charge) {
  if ((spent_[charge.payer] -= charge.amount) == 0) spent_.erase(charge.payer);
  charge = {};
}

}  // namespace minion::executor
