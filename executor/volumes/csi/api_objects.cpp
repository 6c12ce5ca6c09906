#include "executor/volumes/csi/api_objects.h"

#include "common/base/encoding.h"
#include "common/base/strings.h"

namespace minion::executor::csi {
namespace {

constexpr Duration kLongestAgeOfSettings = 30s;
constexpr const char* kTokensKey = "csi.storage.k8s.io/serviceAccount.tokens";

std::string storage_object_path(std::string_view resource, std::string_view name) {
  return kube::object_path("apis/storage.k8s.io/v1", resource, "", name);
}

}  // namespace

Task<Result<DriverSettings>> ApiObjects::settings(std::string driver) {
  const TimePoint now = inputs_.loop().now();
  if (settings_ && now < settings_->first + kLongestAgeOfSettings) co_return settings_->second;
  const auto object = co_await inputs_.reader().ask(storage_object_path("csidrivers", driver));
  // Its manifest may be about to be applied, so its absence is not remembered.
  if (!object && object.error().is(kube::Reason::kNotFound)) co_return DriverSettings();
  if (!object) co_return fail(object.error(), "reading CSIDriver \"{}\"", driver);
  co_return settings_.emplace(now, decode_driver_settings(*object)).second;
}

Task<Result<std::optional<StringMap>>> ApiObjects::attachment(std::string driver,
                                                              std::string handle,
                                                              std::string node) {
  const std::string name = "csi-" + sha256_hex(handle + driver + node);
  const auto object = co_await inputs_.reader().ask(storage_object_path("volumeattachments", name));
  if (!object) co_return fail(object.error(), "reading VolumeAttachment \"{}\"", name);
  const JsonView status = (*object)["status"];
  if (!status["attached"].boolean() || (*object)["metadata"]["deletionTimestamp"]) {
    co_return std::optional<StringMap>();
  }
  co_return std::optional(status["attachmentMetadata"].string_map());
}

Task<Result<StringMap>> ApiObjects::secret(kube::CsiVolume::SecretRef reference,
                                           std::string pods_namespace) {
  if (reference.name.empty()) co_return StringMap();
  const std::string ns = reference.ns.empty() ? pods_namespace : reference.ns;
  const auto object = co_await inputs_.reader().get("secrets", ns, reference.name);
  auto decoded = object.and_then(
      [](JsonView json) { return decode_config_object(kube::ConfigRef::Kind::kSecret, json); });
  if (!decoded)
    co_return fail(decoded.error(), "reading secret \"{}/{}\"", ns, printable(reference.name));
  co_return std::move(decoded->values);
}

Task<Result<std::vector<std::string>>> ApiObjects::add_tokens(std::shared_ptr<const kube::Pod> pod,
                                                              DriverSettings settings,
                                                              VolumeArguments& arguments) {
  std::vector<std::string> texts;
  Json by_audience;
  for (const kube::TokenFile& wanted : settings.tokens) {
    Token token = tokens_[pod->meta.uid][wanted.audience];
    if (token.renew_at <= inputs_.loop().wall_time()) {
      const Result<Token> granted = co_await inputs_.request_token(pod, wanted);
      if (!granted) co_return fail(granted.error());
      token = tokens_[pod->meta.uid][wanted.audience] = *granted;
    }
    by_audience.set(wanted.audience,
                    Json::object({{"token", token.text}, {"expirationTimestamp", token.expiry}}));
    texts.push_back(token.text);
  }
  StringMap& place =
      settings.takes_tokens_as_secrets ? arguments.secrets : arguments.volume_context;
  if (by_audience) place[kTokensKey] = by_audience.dump();
  co_return texts;
}

}  // namespace minion::executor::csi
