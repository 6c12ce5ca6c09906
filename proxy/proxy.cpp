#include "proxy/proxy.h"

#include <unistd.h>

#include "common/base/process.h"
#include "common/contract/node_file.h"
#include "common/net/port_lock.h"
#include "proxy/nftables/plane.h"
#include "proxy/proxier.h"
#include "proxy/userspace/plane.h"

namespace minion::proxy {
namespace {

constexpr Duration kLockInterval = 500ms;
constexpr Duration kCredentialsInterval = 100ms;

Result<Mode> choose_mode(Mode asked) {
  if (asked == Mode::kUserspace) return asked;
  const Result<> usable = nftables_usable();
  if (usable) return Mode::kNftables;
  if (asked != Mode::kAuto) {
    return fail("{}; or use --proxy-mode=userspace", usable.error().message);
  }
  log::warning("using the userspace mode: {}", usable.error().message);
  return Mode::kUserspace;
}

// Gives nothing until the executor has its certificates. The executor reports what it is waiting
// for.
std::optional<kube::Config> issued_config(const NodeOptions& options) {
  const auto node = contract::read_node_file(options.root_dir).value_or(std::nullopt);
  if (!node || node->kubeconfig.empty()) return std::nullopt;
  auto config = kube::load_kubeconfig(node->kubeconfig);
  return config ? std::optional(std::move(*config)) : std::nullopt;
}

// Waits for credentials and for the host's lock, and then serves.
class Proxy : public Daemon {
 public:
  Proxy(Loop& loop, Options options, std::optional<kube::Config> config, OnExit on_exit)
      : loop_(loop),
        options_(std::move(options)),
        config_(std::move(config)),
        on_exit_(std::move(on_exit)),
        timer_(loop) {}

  Result<> serve_or_stand_by() {
    if (!config_) config_ = issued_config(options_.node);
    if (!config_) return try_again_in(kCredentialsInterval);
    Result<Fd> lock = try_port_lock(kProxyLock);
    if (!lock) return fail(lock.error());
    if (*lock) {
      lock_ = std::move(*lock);
      if (options_.mode == Mode::kNftables) return serve_with_nftables();
      starting_ = Job(loop_, serve_in_userspace());
      return {};
    }
    if (!std::exchange(stood_by_, true)) {
      log::info("standing by, since another proxy holds the port {}/UDP", kProxyLock);
    }
    return try_again_in(kLockInterval);
  }

  contract::DaemonReport report() const override {
    using contract::ProxyState;
    contract::ProxyReport proxy{.mode = mode_name(), .state = ProxyState::kStarting};
    if (!lock_ && config_) proxy.state = ProxyState::kStandby;
    std::vector<std::string> problems;
    if (proxier_) {
      if (proxier_->serving()) proxy.state = ProxyState::kServing;
      proxy.services = proxier_->list_services();
      proxy.service_count = static_cast<std::int64_t>(proxier_->service_count());
      proxy.route_changes = static_cast<std::int64_t>(proxier_->route_changes());
      proxy.credentials = proxier_->credentials();
      problems = proxier_->problems();
    }
    const bool ready = proxy.state != ProxyState::kStarting;
    return {ready, std::move(problems), std::move(proxy)};
  }

  // Services are watched, and the client follows its kubeconfig by itself.
  void reload() override {}

  void stop() override { end(0); }

 private:
  Result<> try_again_in(Duration time) {
    timer_.after(time, [this] {
      if (const Result<> outcome = serve_or_stand_by(); !outcome) {
        log::error("{}", outcome.error().message);
        end(kExitFailure);
      }
    });
    return {};
  }

  const char* mode_name() const {
    return options_.mode == Mode::kNftables ? "nftables" : "userspace";
  }

  // Each mode first removes what a proxy in the other mode has left, which would otherwise take the
  // traffic.
  Result<> serve_with_nftables() {
    if (Result<> removed = set_local_routes({}); !removed) return removed;
    serve(std::make_unique<NftablesPlane>(loop_));
    return {};
  }

  Task<> serve_in_userspace() {
    const Result<> removed = co_await remove_nftables_table(loop_);
    if (removed) co_return serve(std::make_unique<UserspacePlane>(loop_, options_.idle_timeout));
    log::error("cannot remove the nftables table {} of an earlier proxy: {}", kTableName,
               removed.error().message);
    end(kExitFailure);
  }

  void serve(std::unique_ptr<DataPlane> plane) {
    log::info("serving the Services of {} in {} mode", config_->server, mode_name());
    proxier_ = std::make_unique<Proxier>(loop_, options_, *config_, std::move(plane));
  }

  void end(int exit_code) {
    if (!on_exit_) return;
    starting_.cancel();
    proxier_.reset();
    lock_.reset();
    timer_.after(0s,
                 [exit_code, on_exit = std::exchange(on_exit_, nullptr)] { on_exit(exit_code); });
  }

  Loop& loop_;
  const Options options_;
  std::optional<kube::Config> config_;
  OnExit on_exit_;
  bool stood_by_ = false;
  Fd lock_;
  std::unique_ptr<Proxier> proxier_;
  Timer timer_;
  Job starting_;
};

}  // namespace

Result<> nftables_usable() {
  if (geteuid() != 0) return fail("nftables can be used only by root; run this as root");
  const Result<> checked = check_nftables();
  if (checked) return {};
  return fail("{}; the nftables mode needs nftables 1.0.6 and Linux 5.10, or newer",
              checked.error().message);
}

Result<std::unique_ptr<Daemon>> start(Loop& loop, Options options, Daemon::OnExit on_exit) {
  const std::string path =
      options.kubeconfig.empty() ? options.node.kubeconfig : options.kubeconfig;
  std::optional<kube::Config> config;
  if (!path.empty()) {
    auto loaded = kube::load_kubeconfig(path);
    if (!loaded) return fail(loaded.error());
    config = std::move(*loaded);
  } else if (!options.node.request_certificates) {
    return fail("the proxy needs an API server; give --kubeconfig or --proxy-kubeconfig");
  }
  if (geteuid() != 0) return fail("the proxy changes the host's network; run it as root");
  const Result<Mode> mode = choose_mode(options.mode);
  if (!mode) return fail(mode.error());
  options.mode = *mode;

  auto proxy =
      std::make_unique<Proxy>(loop, std::move(options), std::move(config), std::move(on_exit));
  if (auto begun = proxy->serve_or_stand_by(); !begun) return fail(begun.error());
  return proxy;
}

}  // namespace minion::proxy
