#include "executor/standalone_executor.h"

#include "common/base/host.h"
#include "common/base/process.h"
#include "common/contract/pod_network.h"
#include "executor/node/node.h"

namespace minion::executor {
namespace {

class StandaloneExecutor final : public Daemon {
 public:
  explicit StandaloneExecutor(OnExit on_exit) : on_exit_(std::move(on_exit)) {}

  Result<> open(Dependencies dependencies, Options options) {
    std::optional<kube::Config> api;
    if (!options.node.kubeconfig.empty()) {
      auto config = kube::load_kubeconfig(options.node.kubeconfig);
      if (!config) return fail(config.error());
      api = std::move(*config);
    } else if (options.node.request_certificates) {
      return fail("--request-certificates works only under Mesos; give --kubeconfig");
    } else if (contract::is_flat(options.network.name)) {
      return fail("--pod-network={} takes its addresses from the Node; give --kubeconfig",
                  options.network.name);
    }
    auto address = own_node_address(options.node);
    // Static pods can do without a network.
    if (!address && !api && options.node.node_ip.empty()) address = "127.0.0.1";
    if (!address) return fail(address.error());
    const contract::NodeIdentity identity{own_node_name(options.node), *address};

    auto node = Node::open(std::move(dependencies), std::move(options), nullptr,
                           [this] { exit_if_unfit(); });
    if (!node) return fail(node.error());
    node_ = std::move(*node);
    node_->take_identity(identity, std::move(api));
    return {};
  }

  contract::DaemonReport report() const override { return node_->report(nullptr, {}); }
  void reload() override { node_->static_source().reload(); }
  void stop() override {
    log::info("stopping; pods are left running");
    exit(0);
  }

 private:
  void exit_if_unfit() {
    if (node_->runtime().state() != Runtime::State::kUnfit || !on_exit_) return;
    log::error("{}", node_->runtime().problem());
    exit(kExitMisconfigured);
  }

  void exit(int code) {
    if (const OnExit on_exit = std::exchange(on_exit_, nullptr)) on_exit(code);
  }

  OnExit on_exit_;
  std::unique_ptr<Node> node_;
};

}  // namespace

Result<std::unique_ptr<Daemon>> start_standalone(Dependencies dependencies, Options options,
                                                 Daemon::OnExit on_exit) {
  auto executor = std::make_unique<StandaloneExecutor>(std::move(on_exit));
  if (auto opened = executor->open(std::move(dependencies), std::move(options)); !opened) {
    return fail(opened.error());
  }
  return executor;
}

}  // namespace minion::executor
