#include "scheduler/web/port.h"

#include <unistd.h>

#include "common/base/descriptor_limit.h"
#include "common/base/process.h"
#include "common/base/strings.h"
#include "scheduler/web/page.h"

namespace minion::scheduler {
namespace {

// Strangers' tokens must not make the scheduler flood the API server.
constexpr int kReviewsPerSecond = 20;
// The requests for status, metrics and `why` that are served at once. The limit leaves most
// connections to the agents' fetches and to probes.
constexpr std::size_t kMostProtectedRequests = 64;
// A report walks the whole cluster. After each one the next waits this many times as long as it
// took, so that reports get at most a fifth of the loop's time.
constexpr int kReportPauseFactor = 4;
// Enough for every agent of a large cluster to fetch the minion at once.
constexpr std::size_t kMostPortConnections = 8192;

// No route reads a body, and a stranger could make every connection hold one, so its limit is low.
http::ServerLimits port_limits() {
  // Half of the descriptors are left for the scheduler's own calls.
  return {.body = kibibytes(1),
          .connections = std::min(kMostPortConnections, raise_descriptor_limit() / 2)};
}

http::Reply json_reply(const Json& json) {
  return {.body = json.dump() + "\n", .content_type = "application/json"};
}

http::OrRefusal<Selection> parse_selection(std::string_view text) {
  const auto query = http::parse_query(text);
  if (!query) return http::refuse(http::kBadRequest, "{}", query.error().message);
  Selection selection{.filter = http::find_parameter(*query, "filter")};
  for (const auto& [name, value, most] : {
           std::tuple("limit", &selection.limit, Selection::kLargestPage),
           {"agentsFrom", &selection.agents_from, INT32_MAX},
           {"podsFrom", &selection.pods_from, INT32_MAX},
           {"pendingFrom", &selection.pending_from, INT32_MAX},
       }) {
    const std::string given = http::find_parameter(*query, name);
    if (given.empty()) continue;
    const std::int64_t number = parse_integer(given).value_or(-1);
    if (number < 0 || number > most) {
      return http::refuse(http::kBadRequest, "{} must be a whole number from 0 to {}", name, most);
    }
    *value = static_cast<std::size_t>(number);
  }
  return selection;
}

Visibility visibility_needed_for(std::string_view path) {
  return path == kStatusPath || path == "/metrics" ? Visibility::kSummary : Visibility::kFull;
}

}  // namespace

Port::Port(Loop& loop, Fd listener, const Options& options, const kube::Config& config,
           const Payload& payload, http::Certificates& certificates, Replica& replica)
    : options_(options),
      payload_(payload),
      certificates_(certificates),
      replica_(replica),
      client_(loop, config),
      protected_requests_(kMostProtectedRequests),
      next_refresh_(loop),
      server_(loop, std::move(listener),
              [this](http::ServerRequest request) { return answer(std::move(request)); },
              port_limits(), {.certificates = &certificates}) {
  client_.limit_rate(kReviewsPerSecond, kReviewsPerSecond);
  refresh_certificates();
}

void Port::refresh_certificates() {
  certificates_.refresh(client_.config().tls.ca_pem);
  next_refresh_.after(5s, [this] { refresh_certificates(); });
}

Task<http::Reply> Port::answer(http::ServerRequest request) {
  const Answer routed = co_await route(request);
  http::Reply reply = routed ? *routed : http::to_reply(routed.error());
  if (reply.status == http::kUnauthorized) reply.headers.emplace_back("WWW-Authenticate", "Bearer");
  if (reply.status == http::kMethodNotAllowed) {
    reply.headers.emplace_back("Allow", request.path == kReconcilePath ? "POST" : "GET, HEAD");
  }
  reply.headers.insert(
      reply.headers.end(),
      {{"Content-Security-Policy",
        "default-src 'none'; script-src 'self'; style-src 'self'; connect-src 'self'; "
        "base-uri 'none'; form-action 'none'; frame-ancestors 'none'"},
       {"X-Content-Type-Options", "nosniff"},
       {"Cache-Control", "no-store"}});
  co_return reply;
}

Task<Port::Answer> Port::route(const http::ServerRequest& request) {
  const std::string& path = request.path;
  if (options_.tls.has_key_pair() && !request.certified) {
    co_return http::refuse(http::kBadRequest, "this port speaks only HTTPS");
  }
  const std::string_view method = path == kReconcilePath ? "POST" : "GET";
  if (request.method != method)
    co_return http::refuse(http::kMethodNotAllowed, "this takes only {}", method);

  if (path == payload_.program_path) {
    co_return http::Reply{.content_type = "application/octet-stream", .file = payload_.program};
  }
  if (path == "/livez") co_return health({});
  if (path == "/readyz") co_return health(replica_.obstacles());
  if (path == "/healthz") co_return health(replica_.problems());
  if (const auto file = page_file(path)) co_return *file;
  if (path == "/metrics" || path == kStatusPath || path == kReconcilePath ||
      path.starts_with(kWhyPath)) {
    co_return co_await protected_route(request);
  }
  co_return http::refuse(http::kNotFound, "there is no such page; the minion is at {}",
                         payload_.program_path);
}

Task<Port::Answer> Port::protected_route(const http::ServerRequest& request) {
  // A browser would add its client certificate to a form that any site submits.
  if (request.method == "POST" && !http::find_header(request.headers, "Origin").empty()) {
    co_return http::refuse(http::kForbidden, "Forbidden: a web page may not ask for this");
  }
  const auto permit = protected_requests_.try_acquire();
  if (!permit) co_return http::refuse(http::kTooManyRequests, "too many ask at once");
  const auto visibility = co_await authorize(request);
  if (!visibility) co_return http::refuse(visibility.error());
  if (request.path == kReconcilePath) co_return reconcile();

  while (Clock::now() < next_report_at_) {
    const Duration pause = next_report_at_ - Clock::now();
    co_await sleep(client_.loop(), pause);
  }
  const TimePoint began = Clock::now();
  const Answer answer = report(request, *visibility);
  next_report_at_ = Clock::now() + (Clock::now() - began) * kReportPauseFactor;
  co_return answer;
}

Port::Answer Port::report(const http::ServerRequest& request, Visibility visibility) const {
  if (request.path == kStatusPath) return status(request, visibility);
  if (request.path == "/metrics") return metrics(visibility);
  return why(std::string_view(request.path).substr(kWhyPath.size()));
}

Task<http::OrRefusal<Visibility>> Port::authorize(const http::ServerRequest& request) {
  const bool has_token = !http::find_header(request.headers, "Authorization").empty();
  if (has_token && !request.certified) {
    co_return http::refuse(
        http::kForbidden,
        "Forbidden: a token is taken only over HTTPS, which this port speaks too");
  }
  const Visibility anonymous = request.method == "GET" ? options_.anonymous : Visibility::kNone;
  const bool has_login = has_token || (request.certified && *request.certified);
  if (anonymous == Visibility::kFull ||
      (anonymous >= visibility_needed_for(request.path) && !has_login)) {
    co_return anonymous;
  }
  if (!request.certified)
    co_return http::refuse(http::kUnauthorized, "Unauthorized: log in, over HTTPS");

  const auto user = co_await access_.authenticate(*request.certified, request.headers);
  if (!user) co_return http::refuse(user.error());
  const std::string verb = to_lower(request.method);
  const auto allowed = co_await access_.allows_path(*user, verb, request.path);
  if (!allowed) co_return http::refuse(allowed.error());
  const std::string name = printable((*user)["user"].text());
  if (*allowed && verb != "get") log::info("{} asks for {}", name, request.path);
  if (*allowed) co_return Visibility::kFull;
  co_return http::refuse(http::kForbidden,
                         "Forbidden: {} may not {} {}; see the ClusterRoles minion-viewer "
                         "and minion-operator",
                         name, verb, printable(request.path));
}

http::Reply Port::health(std::vector<std::string> problems) const {
  if (problems.empty()) return {http::kOk, "ok\n"};
  if (options_.anonymous == Visibility::kNone) problems = {"not ok; the log says why"};
  return {http::kServiceUnavailable, join(problems, "\n") + "\n"};
}

http::OrRefusal<Report> Port::leaders_report() const {
  if (const Scheduler* scheduler = replica_.acting()) return scheduler->report();
  return http::refuse(http::kServiceUnavailable, "this replica does not lead");
}

Port::Answer Port::status(const http::ServerRequest& request, Visibility visibility) const {
  const auto selection = parse_selection(request.query);
  if (!selection) return http::refuse(selection.error());
  const bool full = visibility == Visibility::kFull;
  Json json = Json::object({{"formatVersion", kStatusFormatVersion},
                            {"version", version()},
                            {"time", format_time(WallClock::now())},
                            {"access", full ? "full" : "summary"},
                            {"schedulerName", options_.settings.scheduler_name},
                            {"executor", payload_.executor.id.str()},
                            {"leading", replica_.acting() != nullptr},
                            {"leader", replica_.leader()},
                            {"problems", replica_.problems()}});
  const auto report = leaders_report();
  if (!report) return json_reply(json);
  const Framework framework = replica_.acting()->framework();
  json.set("framework", framework.id.str())
      .set("master", framework.master_url)
      .set("totals", report->totals())
      .set("history", report->history());
  if (!full) return json_reply(json);
  return json_reply(json.set("agents", report->agents(*selection))
                        .set("upgrades", report->upgrades())
                        .set("pods", report->pods(*selection))
                        .set("aboveRequests", report->largest_excesses())
                        .set("pending", report->pending(*selection)));
}

Port::Answer Port::why(std::string_view pod) const {
  const std::vector<std::string> names = split(pod, '/');
  if (names.size() != 2) return http::refuse(http::kBadRequest, "name the pod as NAMESPACE/POD");
  const auto report = leaders_report();
  if (!report) return http::refuse(report.error());
  Json json = report->why(names[0], names[1]);
  if (!json) return http::refuse(http::kNotFound, "there is no pod {}", printable(pod));
  return json_reply(json.set("formatVersion", kStatusFormatVersion));
}

Port::Answer Port::reconcile() {
  if (!replica_.reconcile())
    return http::refuse(http::kServiceUnavailable, "this replica does not lead");
  return http::Reply{http::kAccepted, "every task is being checked with the master\n"};
}

http::Reply Port::metrics(Visibility visibility) const {
  Metrics metrics;
  metrics.add_process("process_", getpid());
  metrics.add("minion_scheduler_build_info", "Always 1.", 1,
              {{"version", std::string(version())}, {"executor", payload_.executor.id.str()}});
  metrics.add("minion_scheduler_leader", "Whether this replica leads.",
              replica_.acting() != nullptr ? 1 : 0);
  metrics.add("minion_scheduler_problems", "The problems that /healthz lists.",
              static_cast<double>(replica_.problems().size()));
  replica_.credentials().add_to(metrics);
  if (const Scheduler* scheduler = replica_.acting()) {
    scheduler->add_to(metrics, visibility == Visibility::kFull);
  }
  return {.body = metrics.text(), .content_type = Metrics::kContentType};
}

}  // namespace minion::scheduler
