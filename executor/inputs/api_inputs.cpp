#include "executor/inputs/api_inputs.h"

namespace minion::executor {
namespace {

// The executor's memory is shared by all its pods, so what one may have it hold is bounded.
constexpr Bytes kMostConfigData = mebibytes(8);

}  // namespace

ApiInputs::ApiInputs(kube::Client& client, Callback on_services_known)
    : client_(client),
      services_(
          client, {.path = "/api/v1/services", .field_selector = "spec.clusterIP!=None"},
          decode_service_link, [](const auto& /*before*/, const auto& /*after*/) {},
          std::move(on_services_known)) {}

// The API server decides from caches, which may learn of a pod's binding later than this node does.
Task<Result<Json>> ApiInputs::ask(std::string path, const Json* request) {
  for (Duration pause = 100ms;; pause *= 2) {
    auto asking = request != nullptr ? client_.create(path, *request) : client_.get(path);
    auto answer = co_await asking;
    const int refusal = answer ? 0 : answer.error().http_status;
    const bool early = refusal == 403 || (refusal == 404 && request != nullptr);
    if (!early || pause > 2s) co_return answer;
    co_await sleep(client_.loop(), pause);
  }
}

Task<Result<ConfigData>> ApiInputs::fetch(std::string ns, std::vector<kube::ConfigRef> refs) {
  ConfigData data;
  Bytes total;
  for (const kube::ConfigRef& ref : refs) {
    const auto key = std::pair(ref.kind, ref.name);
    if (data.contains(key)) continue;
    const std::string resource = fmt::format("{}s", kind_name(ref));
    const auto object = co_await ask(kube::object_path("api/v1", resource, ns, ref.name));
    if (!object && object.error().http_status == 404) continue;
    auto decoded = object ? decode_config_object(ref.kind, *object) : fail(object.error());
    if (!decoded) co_return fail(decoded.error(), "reading {} \"{}\"", kind_name(ref), ref.name);
    for (const auto& entry : decoded->values) total += Bytes(std::ssize(entry.second));
    if (total > kMostConfigData) {
      co_return fail("its ConfigMaps and Secrets add up to more than {}", kMostConfigData);
    }
    data.emplace(key, std::move(*decoded));
  }
  co_return data;
}

Task<Result<Token>> ApiInputs::request_token(std::shared_ptr<const kube::Pod> pod,
                                             kube::TokenFile file) {
  const kube::Meta& meta = pod->meta;
  Json spec = Json::object({{"expirationSeconds", file.lifetime.count()},
                            {"boundObjectRef", Json::object({{"apiVersion", "v1"},
                                                             {"kind", "Pod"},
                                                             {"name", meta.name},
                                                             {"uid", meta.uid.str()}})}});
  if (!file.audience.empty()) spec.set("audiences", Json::array({file.audience}));
  const Json request = Json::object({{"spec", spec}});
  const std::string path =
      kube::object_path("api/v1", "serviceaccounts", meta.ns, pod->spec.service_account) + "/token";
  const auto reply = co_await ask(path, &request);
  if (!reply) co_return fail(reply.error(), "requesting a service account token");

  // The server may grant less than was asked for.
  const auto granted = (*reply)["spec"]["expirationSeconds"].integer(file.lifetime.count()) * 1s;
  co_return Token{(*reply)["status"]["token"].string(),
                  WallClock::now() + std::min<std::chrono::seconds>(granted * 4 / 5, 24h)};
}

Task<Result<kube::PersistentVolume>> ApiInputs::find_claimed_volume(
    std::shared_ptr<const kube::Pod> pod, std::string claim_name) {
  auto object =
      co_await ask(kube::object_path("api/v1", "persistentvolumeclaims", pod->meta.ns, claim_name));
  if (!object) co_return fail(object.error(), "reading persistentvolumeclaim \"{}\"", claim_name);
  const kube::VolumeClaim claim = kube::decode_volume_claim(*object);
  kube::PersistentVolume volume;
  if (!claim.volume.empty()) {
    object = co_await ask(kube::object_path("api/v1", "persistentvolumes", "", claim.volume));
    if (!object) co_return fail(object.error(), "reading persistentvolume \"{}\"", claim.volume);
    volume = kube::decode_persistent_volume(*object);
  }
  if (auto usable = check_claim(claim_name, &claim, &volume); !usable)
    co_return fail(usable.error());
  if (!volume.nodes) co_return volume;

  // No scheduler has looked at a pod that came with a nodeName.
  object = co_await client_.get(kube::object_path("api/v1", "nodes", "", pod->spec.node_name));
  if (!object) co_return fail(object.error(), "reading this node's labels");
  if (volume.is_on(kube::decode_meta(*object))) co_return volume;
  co_return fail("this node does not match the node affinity of persistentvolume \"{}\"",
                 claim.volume);
}

StringMap ApiInputs::service_variables(const kube::Pod& pod) const {
  return executor::service_variables(pod, services_.objects());
}

}  // namespace minion::executor
