#include "common/contract/certificates.h"

#include "common/base/json.h"
#include "common/base/strings.h"

namespace minion::contract {
namespace {

constexpr int kCertificateMessageVersion = 1;
constexpr std::size_t kLongestApplication = 8 << 10;

Json message_of(std::string_view type) {
  return Json::object({{"version", kCertificateMessageVersion}, {"type", type}});
}

Result<Json> parse_message(std::string_view data) {
  auto json = Json::parse(data);
  if (json && (*json)["version"].integer() != kCertificateMessageVersion) {
    return fail("it is not of version {}", kCertificateMessageVersion);
  }
  return json;
}

struct ReplyEncoder {
  Json operator()(const Challenge& challenge) const {
    return message_of("challenge").set("nonce", challenge.nonce).set("ip", challenge.ip);
  }
  Json operator()(const CertificateGrant& grant) const {
    return message_of("grant")
        .set("client", grant.client_certificate)
        .set("serving", grant.serving_certificate)
        .set("server", grant.server)
        .set("serverName", grant.server_name)
        .set("authority", grant.authority)
        .set("reference", grant.reference);
  }
  Json operator()(const Denial& denial) const {
    return message_of("denial").set("reason", denial.reason);
  }
};

}  // namespace

http::CertificateNames certificate_names_of_node(const std::string& name, const std::string& ip) {
  return {{"system:node:" + name, {"system:nodes"}}, ip};
}

std::string encode_application(const CertificateApplication& application) {
  return message_of("application")
      .set("challenge", application.challenge)
      .set("client", application.client_request)
      .set("serving", application.serving_request)
      .set("reference", application.reference)
      .dump();
}

Result<CertificateApplication> decode_application(std::string_view data) {
  if (data.size() > kLongestApplication) return fail("it is over {} bytes", kLongestApplication);
  const auto json = parse_message(data);
  if (!json) return fail(json.error());
  if ((*json)["type"].text() != "application") return fail("it is no application");
  return CertificateApplication{(*json)["challenge"].string(), (*json)["client"].string(),
                                (*json)["serving"].string(), (*json)["reference"].string()};
}

std::string encode_certificate_reply(const CertificateReply& reply) {
  return std::visit(ReplyEncoder(), reply).dump();
}

Result<CertificateReply> decode_certificate_reply(std::string_view data) {
  const auto parsed = parse_message(data);
  if (!parsed) return fail(parsed.error());
  const JsonView json = *parsed;
  const std::string_view type = json["type"].text();
  if (type == "challenge") return Challenge{json["nonce"].string(), json["ip"].string()};
  if (type == "denial") return Denial{json["reason"].string()};
  if (type != "grant") return fail("it has the unknown type \"{}\"", printable(type));
  return CertificateGrant{json["client"].string(),    json["serving"].string(),
                          json["server"].string(),    json["serverName"].string(),
                          json["authority"].string(), json["reference"].string()};
}

}  // namespace minion::contract
