#include "scheduler/shell/issuer.h"

#include "common/kube/signing.h"

namespace minion::scheduler {
namespace {

constexpr Duration kHandshakeLifetime = 2min;
// This pause bounds the work and the events that one agent can cause.
constexpr Duration kPauseAfterApplication = 2s;
// Further applications are ignored, and their executors repeat them. If all shared the rate limit
// of the API client, all would finish late.
constexpr int kMostAtOnce = 32;

}  // namespace

Issuer::Issuer(kube::Client& client, const Options& options, const Core& core,
               std::function<void(Action)> act)
    : client_(client),
      options_(options.issuer),
      core_(core),
      act_(std::move(act)),
      agents_(client.loop(), options.masters) {}

// The master does not check which agent a message claims to come from, but it delivers the
// scheduler's messages only to the true agent. So an executor proves its agent by returning a
// nonce.
void Issuer::handle_message(const mesos::event::Message& message) {
  const TimePoint now = Clock::now();
  if (now >= swept_at_ + 10s) {
    swept_at_ = now;
    std::erase_if(handshakes_, [&](const auto& entry) {
      return now >= entry.second.opened + kHandshakeLifetime && !entry.second.job.running();
    });
  }
  const auto applicant = core_.identify(message.agent, message.executor);
  if (!applicant) return;
  const auto application = contract::decode_application(message.data);
  if (!application) {
    return reply(*applicant,
                 contract::Denial{"its application is bad: " + application.error().message});
  }
  Handshake& handshake = handshakes_[message.agent];
  if (handshake.last && handshake.last->first == *application)
    return reply(*applicant, handshake.last->second);
  if (handshake.nonce.empty()) {
    handshake.nonce = http::make_nonce();
    handshake.opened = now;
  }
  if (application->challenge != handshake.nonce) {
    return reply(*applicant, contract::Challenge{handshake.nonce, applicant->agent.ip});
  }
  if (handshake.job.running() || under_way_ >= kMostAtOnce) return;
  ++under_way_;
  handshake.job = Job(client_.loop(), process(*applicant, *application));
}

Task<> Issuer::process(Applicant applicant, contract::CertificateApplication application) {
  const auto grant = co_await issue(applicant, application);
  if (grant) {
    ++granted_;
    Handshake& handshake = handshakes_.at(applicant.agent.id);
    handshake.nonce.clear();
    handshake.last = {application, *grant};
    reply(applicant, *grant);
    act_(action::RecordEvent{"Node", applicant.node, false, "CertificatesIssued",
                             "its minion has been given new certificates"});
  } else {
    ++denied_;
    reply(applicant, contract::Denial{grant.error().message});
    act_(action::RecordEvent{"Node", applicant.node, true, "CertificatesDenied",
                             grant.error().message});
  }
  co_await sleep(client_.loop(), kPauseAfterApplication);
  --under_way_;
}

Task<Result<contract::CertificateGrant>> Issuer::issue(
    const Applicant& applicant, const contract::CertificateApplication& application) {
  const std::string& name = applicant.node.name;
  // An agent chooses its own host name, so that could be the API server's: only its address goes
  // into the serving certificate.
  const auto client = http::check_signing_request(application.client_request,
                                                  contract::certificate_names_of_node(name));
  const auto serving = http::check_signing_request(
      application.serving_request, contract::certificate_names_of_node(name, applicant.agent.ip));
  if (!client) co_return fail(client.error(), "the request for a client certificate is refused");
  if (!serving) co_return fail(serving.error(), "the request for a serving certificate is refused");
  if (!options_.trust_any_executor) {
    const auto checked = co_await check_that_executors_log_in(applicant.agent);
    if (!checked) co_return fail(checked.error());
  }

  const kube::Config& api = client_.config();
  contract::CertificateGrant grant{
      .server = options_.api_server.empty() ? api.server : options_.api_server,
      .server_name = options_.api_server.empty() ? api.tls.server_name : "",
      .authority = api.tls.ca_pem,
      .reference = application.reference};
  auto signed_pem =
      co_await request_certificate(client_, kube::Signer::kNodeClient, *client, options_.lifetime);
  if (!signed_pem) co_return fail(signed_pem.error());
  grant.client_certificate = *signed_pem;
  signed_pem = co_await request_certificate(client_, kube::Signer::kNodeServing, *serving,
                                            options_.lifetime);
  if (!signed_pem) co_return fail(signed_pem.error());
  grant.serving_certificate = *signed_pem;
  co_return grant;
}

Task<Result<>> Issuer::check_that_executors_log_in(const mesos::Agent& agent) {
  const auto authenticates = co_await agents_.authenticates_executors(agent);
  if (!authenticates) co_return fail(authenticates.error());
  if (*authenticates) co_return Result<>();
  co_return fail(
      "the agent lets any caller speak as an executor; start it with "
      "--authenticate_http_executors, or give the scheduler "
      "--insecure-trust-unauthenticated-executors");
}

void Issuer::reply(const Applicant& applicant, const contract::CertificateReply& verdict) {
  act_(mesos::call::Message{applicant.agent.id, applicant.executor,
                            contract::encode_certificate_reply(verdict)});
}

void Issuer::add_to(Metrics& metrics) const {
  for (const auto& [outcome, count] : {std::pair("granted", granted_), {"denied", denied_}}) {
    metrics.add("minion_scheduler_certificate_applications_total",
                "Applications of nodes for their certificates.", static_cast<double>(count),
                {{"outcome", outcome}});
  }
}

}  // namespace minion::scheduler
