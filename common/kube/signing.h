// Certificates from the cluster's own signers, through CertificateSigningRequests.
#pragma once

#include "common/kube/client.h"

namespace minion::kube {

enum class Signer { kNodeClient, kNodeServing };

// Submits the request and approves it, so the caller must have checked it. The signer may give a
// shorter lifetime. The object stays as a record, until Kubernetes deletes it an hour later.
Task<Result<std::string>> request_certificate(Client& client, Signer signer,
                                              std::string request_pem, Duration lifetime);

}  // namespace minion::kube
