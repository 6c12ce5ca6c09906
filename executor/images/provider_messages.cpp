#include "executor/images/provider_messages.h"

namespace minion::executor::images {
namespace {

bool is_null_or(JsonView value, JsonView::Type type) {
  return !value || value.type() == type;
}

Result<CacheScope> decode_cache_scope(std::string_view type) {
  if (type == "Image") return CacheScope::kImage;
  if (type == "Registry") return CacheScope::kRegistry;
  if (type == "Global") return CacheScope::kGlobal;
  return fail("its cacheKeyType is not Image, Registry or Global");
}

}  // namespace

std::string encode_provider_request(const ProviderConfig& provider,
                                    const ProviderRequest& request) {
  Json json = Json::object({{"kind", "CredentialProviderRequest"},
                            {"apiVersion", provider.api_version},
                            {"image", request.repository}});
  json.set_unless_empty("serviceAccountToken", request.token);
  json.set_unless_empty("serviceAccountAnnotations", request.annotations);
  return json.dump() + "\n";
}

Result<ProviderResponse> decode_provider_response(const ProviderConfig& provider,
                                                  std::string_view text) {
  using Type = JsonView::Type;
  const Json json = Json::parse(text).value_or(Json());
  if (json.type() != Type::kObject) return fail("it is not a JSON object");
  if (json["kind"].text() != "CredentialProviderResponse") {
    return fail("its kind is not CredentialProviderResponse");
  }
  if (json["apiVersion"].text() != provider.api_version) {
    return fail("its apiVersion is not {}", provider.api_version);
  }
  const auto scope = decode_cache_scope(json["cacheKeyType"].text());
  if (!scope) return fail(scope.error());
  ProviderResponse response{.scope = *scope, .cache_duration = provider.default_cache_duration};
  if (const JsonView given = json["cacheDuration"]) {
    const auto duration = parse_duration(given.text());
    if (!duration) return fail("its cacheDuration is not a duration such as \"10m\"");
    response.cache_duration = *duration;
  }
  bool well_formed = is_null_or(json["auth"], Type::kObject);
  for (const auto& [pattern, login] : json["auth"].members()) {
    well_formed = well_formed && !pattern.empty() && login.type() == Type::kObject;
    for (const auto& [field, value] : login.members()) {
      well_formed = well_formed && (field == "username" || field == "password") &&
                    is_null_or(value, Type::kString);
    }
    response.credentials.push_back(
        {std::string(pattern), login["username"].string(), login["password"].string()});
  }
  if (!well_formed)
    return fail("its auth does not give a username and a password for each pattern");
  return response;
}

}  // namespace minion::executor::images
