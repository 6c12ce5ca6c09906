#include "common/kube/signing.h"

#include "common/base/encoding.h"
#include "common/kube/meta.h"

namespace minion::kube {
namespace {

constexpr Duration kSigningTimeout = 20s;

std::string signing_request_path(std::string_view name) {
  return object_path("apis/certificates.k8s.io/v1", "certificatesigningrequests", "", name);
}

Json encode_signing_request(Signer signer, const std::string& pem, Duration lifetime) {
  const bool client = signer == Signer::kNodeClient;
  // The server chooses the name. One that could be foreseen might be taken by a request of
  // somebody else's, which would then be the one to be approved.
  return Json::object(
      {{"metadata", Json::object({{"generateName", "minion-"}})},
       {"spec",
        Json::object({{"signerName", client ? "kubernetes.io/kube-apiserver-client-kubelet"
                                            : "kubernetes.io/kubelet-serving"},
                      {"request", base64_encode(pem)},
                      {"expirationSeconds", lifetime / 1s},
                      {"usages", Json::array({"digital signature",
                                              client ? "client auth" : "server auth"})}})}});
}

Failure not_signed(const Error& cause) {
  return fail("the cluster does not take the signing request: {}{}", cause.message,
              cause.is(Reason::kForbidden) ? "; apply Minion's rbac-certificates.yaml" : "");
}

}  // namespace

Task<Result<std::string>> request_certificate(Client& client, Signer signer,
                                              std::string request_pem, Duration lifetime) {
  const Json request = encode_signing_request(signer, request_pem, lifetime);
  auto object = co_await client.create(signing_request_path(""), request);
  if (!object) co_return not_signed(object.error());
  const std::string name = (*object)["metadata"]["name"].string();
  const std::string path = signing_request_path(name);

  const Json approval =
      Json::object({{"type", "Approved"},
                    {"status", "True"},
                    {"reason", "MinionScheduler"},
                    {"message", "the request came from that node's Mesos agent"}});
  object->set("status", Json::object({{"conditions", Json::array({approval})}}));
  const std::string approval_path = path + "/approval";
  object = co_await client.replace(approval_path, *object);
  // A conflict means that another approver has decided. The loop below reads its decision.
  if (!object && !object.error().is(Reason::kConflict)) co_return not_signed(object.error());

  const TimePoint deadline = client.loop().now() + kSigningTimeout;
  for (Duration pause = 20ms; client.loop().now() < deadline;
       pause = std::min<Duration>(pause * 2, 2s)) {
    co_await sleep(client.loop(), pause);
    object = co_await client.get(path);
    if (!object) co_return not_signed(object.error());
    const JsonView status = (*object)["status"];
    if (status["certificate"]) co_return base64_decode(status["certificate"].text());
    for (const JsonView condition : status["conditions"].items()) {
      if (condition["type"].text() == "Approved") continue;
      co_return fail("the CertificateSigningRequest {} is {}: {}", name, condition["type"].text(),
                     condition["message"].text());
    }
  }
  co_return fail(
      "nothing has signed the CertificateSigningRequest {} within {}; give kube-controller-manager "
      "--cluster-signing-cert-file and its key, or use --minion-kubeconfig",
      name, format_duration(kSigningTimeout));
}

}  // namespace minion::kube
