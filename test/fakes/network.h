// A pod network on which the runtime gives every sandbox its link, and that always works.
#pragma once

#include "common/contract/pod_network.h"
#include "executor/network/pod_network.h"

namespace minion::fakes {

class Network final : public executor::PodNetwork {
 public:
  void join(Membership /*membership*/) override {}
  Task<Result<std::string>> prepare() override { co_return std::string(contract::kBridgeNetwork); }
  Task<executor::SandboxResult> attach(Attachment /*attachment*/) override {
    co_return tl::unexpected(executor::SandboxError{{"this network attaches no sandbox"}});
  }
  Task<Result<>> detach(executor::ContainerId /*sandbox*/, std::string /*space*/) override {
    co_return Result<>();
  }
  std::string address_of(const executor::ContainerId& /*sandbox*/) const override { return ""; }
  void update(const std::vector<std::shared_ptr<const kube::Pod>>& /*pods*/,
              const executor::ContainerIndex& /*containers*/, bool /*complete*/) override {}
  std::vector<kube::Condition> conditions() const override {
    return {{contract::kPodNetworkCondition, true, "Ready"}};
  }
  contract::NetworkReport report() const override { return {}; }
};

}  // namespace minion::fakes
