#include "network/policy/kernel_tables.h"

namespace minion::network {
namespace {

struct FoundTables {
  std::string_view in_use;
  bool any = false;
};

// A kernel that cannot list tables has none.
FoundTables find_tables() {
  FoundTables found;
  std::ignore = netlink::list_nftables([&](const netlink::NftablesMessage& object) {
    found.any = found.any || object.is_in_ipv4_table(kHoldTable);
    for (const std::string_view table : kPolicyTables) {
      if (!object.is_in_ipv4_table(table)) continue;
      found.any = true;
      if (object.name() == kIngressHook) found.in_use = table;
    }
  });
  return found;
}

}  // namespace

PolicyKernel::PolicyKernel(Loop& loop, Callback on_damage)
    : writer_(loop, {kPolicyTables[0], kPolicyTables[1], kHoldTable},
              [this, on_damage = std::move(on_damage)] {
                written_.reset();
                damaged_ = true;
                on_damage();
              }) {}

bool PolicyKernel::has_unknown_table() const {
  return !written_ && !find_tables().in_use.empty();
}

Task<Result<>> PolicyKernel::write(PolicyTable wanted) {
  Scripts scripts;
  if (written_ && written_->is_needed() && wanted.is_needed()) {
    scripts = change_scripts(name_, *written_, wanted);
  } else if (!written_ || written_->is_needed() || wanted.is_needed()) {
    const FoundTables found = find_tables();
    name_ = kPolicyTables[found.in_use == kPolicyTables[0] ? 1 : 0];
    if (found.any || wanted.is_needed()) scripts = replace_scripts(name_, wanted);
  }
  written_.reset();
  damaged_ = false;
  for (std::string& script : scripts) {
    const Result<> committed = co_await writer_.commit(std::move(script));
    if (!committed) co_return committed;
  }
  if (!damaged_) written_ = std::move(wanted);
  co_return Result<>();
}

Task<Result<>> PolicyKernel::hold(Ipv4 pod, Direction direction) {
  written_.reset();
  return writer_.commit(hold_script(pod, direction));
}

}  // namespace minion::network
