#include "executor/runtime/registry_credentials.h"

#include <fnmatch.h>

#include <algorithm>

#include "common/base/encoding.h"
#include "common/base/json.h"
#include "common/base/strings.h"
#include "executor/runtime/image_names.h"

namespace minion::executor {
namespace {

RegistryPath registry_path_of_server(std::string_view server) {
  if (const auto scheme = server.find("://"); scheme != std::string_view::npos) {
    server.remove_prefix(scheme + 3);
  }
  RegistryPath place = parse_registry_path(server);
  // The version of the registry's API is no part of an image's name.
  const std::string first = place.path.substr(0, place.path.find('/'));
  if (first == "v1" || first == "v2") place.path.erase(0, 3);
  return place;
}

// A wildcard stays within one label of the name.
bool host_matches(const std::string& pattern, const std::string& host) {
  if (pattern.starts_with('[')) return pattern == host;
  const std::vector<std::string> wanted = split(pattern, '.');
  const std::vector<std::string> labels = split(host, '.');
  return std::equal(wanted.begin(), wanted.end(), labels.begin(), labels.end(),
                    [](const std::string& glob, const std::string& label) {
                      return ::fnmatch(glob.c_str(), label.c_str(), 0) == 0;
                    });
}

Result<RegistryCredential> decode_credential(std::string_view server, JsonView json) {
  RegistryCredential credential{std::string(server), json["username"].string(),
                                json["password"].string(), json["identitytoken"].string()};
  std::string packed(trim(json["auth"].text()));
  if (packed.empty()) return credential;
  packed.append((4 - packed.size() % 4) % 4, '=');
  const std::string pair = base64_decode(packed).value_or("");
  const auto colon = pair.find(':');
  if (colon == std::string::npos) {
    return fail("the \"auth\" of {} is not USER:PASSWORD in base64", printable(server));
  }
  credential.username = pair.substr(0, colon);
  credential.password = pair.substr(colon + 1);
  return credential;
}

}  // namespace

Result<std::vector<RegistryCredential>> parse_credentials(std::string_view text) {
  const auto json = Json::parse(text);
  if (!json || json->type() != JsonView::Type::kObject) return fail("it is not a JSON object");
  const JsonView auths = (*json)["auths"];
  std::vector<RegistryCredential> all;
  for (const auto& [server, entry] : auths ? auths.members() : json->members()) {
    auto credential = decode_credential(server, entry);
    if (!credential) return fail(credential.error());
    // A credential helper leaves empty entries.
    if (credential->password.empty() && credential->identity_token.empty()) continue;
    all.push_back(std::move(*credential));
  }
  return all;
}

bool matches_image(std::string_view pattern, std::string_view image) {
  const RegistryPath wanted = registry_path_of_image(image);
  const RegistryPath place = registry_path_of_server(pattern);
  return host_matches(place.host, wanted.host) && place.port == wanted.port &&
         wanted.path.starts_with(place.path);
}

std::vector<RegistryCredential> credentials_for(std::string_view image,
                                                std::vector<RegistryCredential> all) {
  const RegistryPath wanted = registry_path_of_image(image);
  std::erase_if(all,
                [&](const RegistryCredential& each) { return !matches_image(each.server, image); });
  const auto rank = [&](const RegistryCredential& credential) {
    const RegistryPath place = registry_path_of_server(credential.server);
    return std::pair(place.host == wanted.host, place.path.size());
  };
  std::stable_sort(
      all.begin(), all.end(),
      [&](const RegistryCredential& a, const RegistryCredential& b) { return rank(a) > rank(b); });
  return all;
}

std::string without_secrets(std::string message, const RegistryCredential& credential) {
  constexpr std::string_view kMask = "***";
  if (credential.server.empty()) return message;
  for (const std::string& secret : {base64_encode(credential.username + ":" + credential.password),
                                    credential.password, credential.identity_token}) {
    if (secret.empty()) continue;
    for (auto at = message.find(secret); at != std::string::npos;
         at = message.find(secret, at + kMask.size())) {
      message.replace(at, secret.size(), kMask);
    }
  }
  return message;
}

}  // namespace minion::executor
