#include "executor/executor.h"

#include "common/base/descriptor_limit.h"
#include "common/base/host.h"
#include "common/base/process.h"
#include "executor/mesos/mesos_executor.h"
#include "executor/node/node.h"

namespace minion::executor {
namespace {

// The executor without Mesos. Its pods outlive it, so that a restart or an upgrade harms none.
class PlainExecutor final : public Daemon {
 public:
  explicit PlainExecutor(OnExit on_exit) : on_exit_(std::move(on_exit)) {}

  Result<> open(Loop& loop, Options options) {
    std::optional<kube::Config> api;
    if (!options.node.kubeconfig.empty()) {
      auto config = kube::load_kubeconfig(options.node.kubeconfig);
      if (!config) return fail(config.error());
      api = std::move(*config);
    } else if (options.node.request_certificates) {
      return fail("--request-certificates works only under Mesos; give --kubeconfig");
    } else if (options.pod_network == network::kRoutedNetwork) {
      return fail("--pod-network=routed takes its addresses from the Node; give --kubeconfig");
    }
    auto address = own_node_address(options.node);
    // Static pods can do without a network.
    if (!address && !api && options.node.node_ip.empty()) address = "127.0.0.1";
    if (!address) return fail(address.error());
    const contract::NodeIdentity identity{own_node_name(options.node), *address};

    auto node = Node::open(loop, std::move(options), nullptr, [this] { check_fitness(); });
    if (!node) return fail(node.error());
    node_ = std::move(*node);
    node_->take_identity(identity, std::move(api));
    return {};
  }

  contract::DaemonReport report() const override { return node_->report(nullptr, {}); }
  void reload() override { node_->static_source().reload(); }
  void stop() override {
    log::info("stopping; pods are left running");
    leave(0);
  }

 private:
  void check_fitness() {
    if (node_->runtime().state() != Runtime::State::kUnfit || !on_exit_) return;
    log::error("{}", node_->runtime().problem());
    leave(kExitMisconfigured);
  }

  void leave(int exit_code) {
    if (const OnExit on_exit = std::exchange(on_exit_, nullptr)) on_exit(exit_code);
  }

  OnExit on_exit_;
  std::unique_ptr<Node> node_;
};

}  // namespace

Result<std::unique_ptr<Daemon>> start(Loop& loop, Options options, Daemon::OnExit on_exit) {
  // A full node's watches and streams take more than 1,024, and without a descriptor a probe fails.
  raise_descriptor_limit();
  options.node.root_dir = absolute_path(options.node.root_dir);
  if (const auto made = make_directories(options.node.root_dir); !made) {
    return fail(made.error(), "--root-dir");
  }
  if (under_mesos()) return start_under_mesos(loop, std::move(options), std::move(on_exit));
  auto executor = std::make_unique<PlainExecutor>(std::move(on_exit));
  if (const auto opened = executor->open(loop, std::move(options)); !opened) {
    return fail(opened.error());
  }
  return executor;
}

}  // namespace minion::executor
