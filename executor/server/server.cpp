#include "executor/server/server.h"

#include <cerrno>

#include "common/http/server.h"
#include "executor/server/dispatcher.h"

namespace minion::executor::server {
namespace {

constexpr Duration kRefreshInterval = 5s;

// The executor has little memory, and every pod depends on it.
constexpr http::ServerLimits kNodeApiLimits{
    .head = kibibytes(64),  // The command of an exec is in the request's first line.
    .body = kibibytes(1),   // No route reads a body.
    .request_time = 10s,
    .reply_time = 1min,  // A stream lifts this deadline once it has begun.
    .write_stall = 1min,
    .linger = Dispatcher::kTimeToLeave,
    .connections = std::nullopt,  // The accept queue and the RequestLimiter bound them.
    .queue_handshakes = true,
    .socket_buffers = kibibytes(96)};

std::string listen_address(const Options& options, const contract::NodeIdentity& node) {
  if (!options.address.empty()) return options.address;
  return node.ip.find(':') == std::string::npos ? "0.0.0.0" : "::";
}

class HttpsServer final : public Server {
 public:
  HttpsServer(const Options& options, const contract::NodeIdentity& node, kube::Client& api,
              Runtime& runtime, ListPods pods, FindPodDirectory pod_directory,
              stats::Collector& stats)
      : address_(listen_address(options, node)),
        port_(options.port),
        api_(api),
        certificates_(options.files, {node.name, node.ip}, "the node's API"),
        dispatcher_(options, node.name, api, runtime, std::move(pods), std::move(pod_directory),
                    stats),
        next_refresh_(api.loop()) {
    refresh();
  }

  std::string problem() const override {
    return listening_.active() ? listening_.problem() : certificates_.problem();
  }

  const http::Credentials& credentials() const override { return certificates_.credentials(); }

 private:
  // Reads the certificates again, and opens the port if it is not open yet.
  void refresh() {
    next_refresh_.after(kRefreshInterval, [this] { refresh(); });
    certificates_.refresh(api_.config().tls.ca_pem);
    if (http_ || !certificates_.context()) return;
    const auto listening = listen();
    if (listening) return listening_.clear();
    listening_.report(fmt::format(
        "kubectl logs, exec and port-forward do not work on this node: {}; choose another {}",
        listening.error().message,
        listening.error().is_errno(EADDRNOTAVAIL) ? "--address" : "--port"));
  }

  Result<> listen() {
    auto listener = http::open_listener(address_, port_);
    if (!listener) return fail(listener.error());
    http_.emplace(
        api_.loop(), std::move(*listener),
        [this](http::Exchange& exchange) { return dispatcher_.serve(exchange); }, kNodeApiLimits,
        http::ServerTls{.certificates = &certificates_, .required = true});
    log::info("the node's API listens on {} port {}", address_, port_);
    return {};
  }

  std::string address_;
  int port_;
  kube::Client& api_;
  http::Certificates certificates_;
  Dispatcher dispatcher_;
  log::ThrottledWarning listening_{"serving the node's API"};
  Timer next_refresh_;
  std::optional<http::Server> http_;
};

}  // namespace

std::unique_ptr<Server> Server::start(const Options& options, const contract::NodeIdentity& node,
                                      kube::Client& api, Runtime& runtime, ListPods pods,
                                      FindPodDirectory pod_directory, stats::Collector& stats) {
  return std::make_unique<HttpsServer>(options, node, api, runtime, std::move(pods),
                                       std::move(pod_directory), stats);
}

}  // namespace minion::executor::server
