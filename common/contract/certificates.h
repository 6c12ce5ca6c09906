// How an executor gets its node's certificates from the scheduler, in Mesos's framework messages.
// docs/security.md gives the reasons.
//
//   executor                                           scheduler
//     CertificateApplication{}                     ->
//                                                  <-  Challenge
//     CertificateApplication{challenge, requests}  ->
//                                                  <-  CertificateGrant, or Denial
//
// Any message may be lost, so the executor repeats its last until it has a grant.
#pragma once

#include <variant>

#include "common/http/x509.h"

namespace minion::contract {

struct CertificateApplication {
  std::string challenge;
  std::string client_request;
  std::string serving_request;
  std::string reference;  // Random. A grant repeats it, which shows that it is the scheduler's.

  bool operator==(const CertificateApplication&) const = default;
};

struct Challenge {
  std::string nonce;
  std::string ip;  // The agent's, as the master knows it.
};

struct CertificateGrant {
  std::string client_certificate;
  std::string serving_certificate;
  std::string server;       // The API server's URL.
  std::string server_name;  // Expected in its certificate, if not the URL's host.
  std::string authority;    // Empty for the host's own.
  std::string reference;
};

struct Denial {
  std::string reason;
};

using CertificateReply = std::variant<Challenge, CertificateGrant, Denial>;

// What the node's certificate may say: with an address its serving one, and without its client one.
http::CertificateNames certificate_names_of_node(const std::string& name,
                                                 const std::string& ip = "");

std::string encode_application(const CertificateApplication& application);
Result<CertificateApplication> decode_application(std::string_view data);
std::string encode_certificate_reply(const CertificateReply& reply);
Result<CertificateReply> decode_certificate_reply(std::string_view data);

}  // namespace minion::contract
