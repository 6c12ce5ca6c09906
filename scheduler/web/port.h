// The scheduler's port: the minion for agents, health, metrics, and the page with its data.
// docs/security.md lists the routes.
#pragma once

#include "common/base/semaphore.h"
#include "common/http/certificates.h"
#include "common/http/server.h"
#include "common/kube/access.h"
#include "scheduler/shell/payload.h"
#include "scheduler/shell/replica.h"

namespace minion::scheduler {

// Not under /api, which Kubernetes lets every user get.
constexpr std::string_view kStatusPath = "/minion/v1/status";
constexpr std::string_view kWhyPath = "/minion/v1/why/";
constexpr std::string_view kReconcilePath = "/minion/v1/reconcile";
constexpr int kStatusFormatVersion = 1;

class Port {
 public:
  // All that is passed must outlive it.
  Port(Loop& loop, Fd listener, const Options& options, const kube::Config& config,
       const Payload& payload, http::Certificates& certificates, Replica& replica);

 private:
  using Answer = http::OrRefusal<http::Reply>;

  void refresh_certificates();
  Task<http::Reply> answer(http::ServerRequest request);
  Task<Answer> route(const http::ServerRequest& request);
  // The routes that may need a login.
  Task<Answer> protected_route(const http::ServerRequest& request);
  Task<http::OrRefusal<Visibility>> authorize(const http::ServerRequest& request);

  http::Reply health(std::vector<std::string> problems) const;
  Answer report(const http::ServerRequest& request, Visibility visibility) const;
  Answer status(const http::ServerRequest& request, Visibility visibility) const;
  Answer why(std::string_view pod) const;
  Answer reconcile();
  http::Reply metrics(Visibility visibility) const;
  http::OrRefusal<Report> leaders_report() const;

  const Options& options_;
  const Payload& payload_;
  http::Certificates& certificates_;
  Replica& replica_;
  kube::Client client_;
  kube::Access access_{client_};
  Semaphore protected_requests_;
  TimePoint next_report_at_;
  Timer next_refresh_;
  http::Server server_;
};

}  // namespace minion::scheduler
