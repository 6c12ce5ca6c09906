// The configuration of credential providers, their answers, and the records of pulls.
#include "executor/images/image_access.h"
#include "executor/images/provider_messages.h"
#include "targets.h"

namespace minion::fuzz {
namespace {

namespace images = executor::images;

bool run_provider_config(std::string_view input) {
  const auto documents = parse_yaml(input);
  if (!documents || documents->empty()) return false;
  const auto providers = images::decode_provider_config(documents->front());
  if (!providers) return false;
  for (const images::ProviderConfig& provider : *providers) {
    invariant(provider.name.find('/') == std::string::npos, "a provider is in its directory");
    for (const std::string& pattern : provider.match_images) executor::matches_image(pattern, "a");
  }
  return true;
}

bool run_provider_response(std::string_view input) {
  const auto response = images::decode_provider_response({.api_version = "v1"}, input);
  if (response) executor::credentials_for("a.example:5000/b", response->credentials);
  return response.has_value();
}

bool run_pull_records(std::string_view input) {
  const Json json = Json::parse(input).value_or(Json());
  if (const auto intent = images::PullIntent::decode(json)) {
    intent->may_have_brought({"id", {intent->repository + "@sha256:1"}});
  }
  auto access = images::ImageAccess::decode(json);
  if (!access) return false;
  access->grant("a", {"proof"});
  invariant(images::ImageAccess::decode(access->encode()) == access, "a record reads as written");
  return true;
}

bool run_images(std::string_view input) {
  const bool is_config = run_provider_config(input);
  const bool is_response = run_provider_response(input);
  return run_pull_records(input) || is_config || is_response;
}

}  // namespace

Target images_target() {
  return {"images",
          run_images,
          {R"(apiVersion: kubelet.config.k8s.io/v1
kind: CredentialProviderConfig
providers:
- name: p
  matchImages: ["*.example:5000/b", "[::1]"]
  defaultCacheDuration: 1h
  apiVersion: credentialprovider.kubelet.k8s.io/v1
  args: [get, 1.0]
  env: [{name: A, value: yes}]
  tokenAttributes: {serviceAccountTokenAudience: a, cacheType: Token, requireServiceAccount: true,
    requiredServiceAccountAnnotationKeys: [a], optionalServiceAccountAnnotationKeys: [b]}
)",
           R"({"kind":"CredentialProviderResponse","apiVersion":"v1","cacheKeyType":"Registry",
               "cacheDuration":"1m","auth":{"*.example:5000":{"username":"u","password":"p"}}})",
           R"({"version":1,"id":"i","repositories":{"a":{"everyone":false,"proofs":["1"]}}})",
           R"({"version":1,"repository":"a.example/b","before":["i"]})"}};
}

}  // namespace minion::fuzz
