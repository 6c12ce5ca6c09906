// Minion's rules in iptables, where Docker keeps its firewall. A packet that is dropped there
// cannot be accepted from another table.
#pragma once

#include <optional>
#include <string>
#include <vector>

#include "common/base/task.h"
#include "common/net/netlink/nftables.h"

namespace minion::iptables {

// In the kernel it also has the comment "minion".
struct Rule {
  std::string table;
  std::string chain;
  std::vector<std::string> words;
};

Task<Result<>> remove(Loop& loop, Rule rule);

// It does nothing if the chain has the rule. It fails with ENOENT if iptables is not installed.
Task<Result<>> append(Loop& loop, Rule rule);

// Applies a script of iptables-restore as one transaction, and leaves other rules as they are.
Task<Result<>> restore(Loop& loop, std::string script);

// From version 28, Docker ends its chain DOCKER with a rule for each bridge, which drops all that
// is not for a published port. This makes what meets `match` return to FORWARD instead, as it does
// under earlier versions, so the administrator's rules there and in DOCKER-USER still apply.
// Gives false, and adds nothing, if Docker has no such rule for the bridge.
Task<Result<bool>> bypass_docker_drop(Loop& loop, std::string bridge,
                                      std::vector<std::string> match);

// Docker makes its chain anew whenever it starts. This calls back when it may have added one of
// those rules. It hears nothing from the legacy iptables, so look now and then as well.
class DockerDropWatch {
 public:
  DockerDropWatch(Loop& loop, Callback on_drop_rule);

 private:
  void read_notifications();

  Callback on_drop_rule_;
  Result<netlink::NftablesWatch> changes_;
  std::optional<FdWatch> watch_;
};

}  // namespace minion::iptables
