#include "common/http/x509.h"

#include "support/results.h"

namespace minion::http {
namespace {

std::string request_for(const CertificateNames& names) {
  return make_signing_request(make_private_key().value(), names).value();
}

TEST(SigningRequests, PassOnlyForExactlyTheirNames) {
  const CertificateNames names{{"system:node:a", {"system:nodes"}}, "10.0.0.1"};
  EXPECT_TRUE(test::succeeded(check_signing_request(request_for(names), names)));
  for (const CertificateNames& other : std::vector<CertificateNames>{
           {{"system:node:b", {"system:nodes"}}, "10.0.0.1"},
           {{"System:Node:A", {"system:nodes"}}, "10.0.0.1"},
           {{std::string("system:node:a\0b", 15), {"system:nodes"}}, "10.0.0.1"},
           {{"system:node:a", {"system:nodes", "system:masters"}}, "10.0.0.1"},
           {{"system:node:a", {}}, "10.0.0.1"},
           {{"system:node:a", {"system:nodes"}}, "10.0.0.2"},
           {{"system:node:a", {"system:nodes"}}, ""},
       }) {
    EXPECT_TRUE(test::failed_with(check_signing_request(request_for(other), names), "other than"));
  }
}

TEST(SigningRequests, LoseWhatTravelsBesideThem) {
  const CertificateNames names{{"system:node:" + std::string(253, 'a'), {"system:nodes"}}};
  const std::string honest = request_for(names);
  EXPECT_EQ(check_signing_request(honest + request_for({{"admin"}}), names).value(), honest);
}

TEST(SigningRequests, MustBeWholeAndSigned) {
  const CertificateNames names{{"a"}};
  std::string request = request_for(names);
  EXPECT_TRUE(test::failed_with(check_signing_request(request.substr(0, 99), names), "no signing"));
  char& in_signature = request.at(request.find("\n-----END") - 12);
  in_signature = in_signature == '\n' ? in_signature : in_signature == 'A' ? 'B' : 'A';
  char& beside = request.at(request.find("\n-----END") - 13);
  beside = beside == '\n' ? beside : beside == 'A' ? 'B' : 'A';
  EXPECT_TRUE(test::failed_with(check_signing_request(request, names), "signature is wrong"));
  EXPECT_TRUE(test::failed_with(
      make_signing_request(make_private_key().value(), {{"a"}, "10.0.0.1,DNS:kubernetes"}),
      "no IP"));
}

TEST(Certificates, GiveTheirExpiryAndLeaveTheirKeyBehind) {
  const KeyPair pair = make_self_signed({"node", "10.0.0.1"}).value();
  EXPECT_GT(expiry_of(pair.certificate_pem).value(), WallClock::now() + 24h * 3000);
  EXPECT_EQ(first_certificate(pair.key_pem + pair.certificate_pem).value(), pair.certificate_pem);
}

}  // namespace
}  // namespace minion::http
