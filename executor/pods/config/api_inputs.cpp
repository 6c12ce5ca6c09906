#include "executor/pods/config/api_inputs.h"

#include "common/base/encoding.h"
#include "common/base/strings.h"
#include "executor/pods/config/checkpoint.h"

namespace minion::executor {
namespace {

// The executor's memory is shared by all its pods, so what one may have it hold is bounded.
constexpr Bytes kMostConfigData = mebibytes(8);

}  // namespace

ApiInputs::ApiInputs(kube::Client& client, std::string memory_dir, Callback on_services_known)
    : memory_dir_(std::move(memory_dir)),
      reader_(client),
      config_(reader_, memory_dir_ + "/config", {}),
      services_(client, memory_dir_ + "/services.json", std::move(on_services_known)) {}

Task<Result<ConfigData>> ApiInputs::fetch(std::string ns, std::vector<kube::ConfigRef> refs) {
  ConfigData data;
  std::set<ConfigData::key_type> asked;
  Bytes total;
  for (const kube::ConfigRef& ref : refs) {
    if (!asked.emplace(ref.kind, ref.name).second) continue;
    const ConfigKey key{ref.kind, ns, ref.name};
    auto object = co_await config_.read(key);
    if (!object) co_return fail(object.error());
    if (!*object) continue;
    for (const auto& entry : (*object)->values) total += Bytes(std::ssize(entry.second));
    if (total > kMostConfigData) {
      co_return fail("its ConfigMaps and Secrets add up to more than {}", kMostConfigData);
    }
    data.emplace(std::pair(ref.kind, ref.name), std::move(**object));
  }
  co_return data;
}

Task<Result<Token>> ApiInputs::request_token(std::shared_ptr<const kube::Pod> pod,
                                             kube::TokenFile file) {
  const kube::Meta& meta = pod->meta;
  if (!can_name_an_object(pod->spec.service_account)) {
    co_return fail("no service account can have the name \"{}\"",
                   printable(pod->spec.service_account));
  }
  Json spec = Json::object({{"expirationSeconds", file.lifetime.count()},
                            {"boundObjectRef", Json::object({{"apiVersion", "v1"},
                                                             {"kind", "Pod"},
                                                             {"name", meta.name},
                                                             {"uid", meta.uid.str()}})}});
  if (!file.audience.empty()) spec.set("audiences", Json::array({file.audience}));
  const Json request = Json::object({{"spec", spec}});
  const std::string path =
      kube::object_path("api/v1", "serviceaccounts", meta.ns, pod->spec.service_account) + "/token";
  const auto reply = co_await reader_.ask(path, &request);
  if (!reply) co_return fail(reply.error(), "requesting a service account token");

  // The server may grant less than was asked for.
  const auto granted = (*reply)["spec"]["expirationSeconds"].integer(file.lifetime.count()) * 1s;
  co_return Token{(*reply)["status"]["token"].string(),
                  loop().wall_time() + std::min<std::chrono::seconds>(granted * 4 / 5, 24h),
                  (*reply)["status"]["expirationTimestamp"].string()};
}

Task<Result<std::string>> ApiInputs::find_runtime_handler(std::string runtime_class) {
  const std::string path =
      kube::object_path("apis/node.k8s.io/v1", "runtimeclasses", "", runtime_class);
  const auto object = co_await reader_.ask(path);
  if (!object)
    co_return fail(object.error(), "reading RuntimeClass \"{}\"", printable(runtime_class));
  co_return (*object)["handler"].string();
}

Task<Result<kube::PersistentVolume>> ApiInputs::find_claimed_volume(
    std::shared_ptr<const kube::Pod> pod, kube::ClaimVolume wanted) {
  const std::string path =
      fmt::format("{}/{}/claims/{:.32}.json", memory_dir_, pod->meta.uid, sha256_hex(wanted.claim));
  if (const auto stored = read_checkpoint(path)) co_return kube::decode_persistent_volume(*stored);
  const auto object = co_await ask_for_claimed_volume(*pod, wanted);
  if (!object) co_return fail(object.error());
  const Json essentials =
      Json::object({{"metadata", Json::object({{"name", (*object)["metadata"]["name"]}})},
                    {"spec", (*object)["spec"]}});
  const auto saved = make_directories(parent_path(parent_path(path)), 0700).and_then([&] {
    return write_checkpoint(path, encode_checkpoint(essentials));
  });
  if (!saved) log::warning("{}", saved.error().message);
  co_return kube::decode_persistent_volume(*object);
}

Task<Result<Json>> ApiInputs::ask_for_claimed_volume(const kube::Pod& pod,
                                                     const kube::ClaimVolume& wanted) {
  const std::string& claim_name = wanted.claim;
  auto object = co_await reader_.get("persistentvolumeclaims", pod.meta.ns, claim_name);
  if (!object) {
    co_return fail(object.error(), "reading persistentvolumeclaim \"{}\"", printable(claim_name));
  }
  const kube::VolumeClaim claim = kube::decode_volume_claim(*object);
  if (auto own = check_claim_is_for(pod.meta, wanted, &claim); !own) co_return fail(own.error());
  kube::PersistentVolume volume;
  if (!claim.volume.empty()) {
    object = co_await reader_.get("persistentvolumes", "", claim.volume);
    if (!object) {
      co_return fail(object.error(), "reading persistentvolume \"{}\"", printable(claim.volume));
    }
    volume = kube::decode_persistent_volume(*object);
  }
  if (auto usable = check_binding(claim, &volume); !usable) co_return fail(usable.error());
  if (!volume.nodes) co_return object;

  // No scheduler has looked at a pod that came with a nodeName.
  const auto node = co_await reader_.get("nodes", "", pod.spec.node_name);
  if (!node) co_return fail(node.error(), "reading this node's labels");
  if (volume.is_on(kube::decode_meta(*node))) co_return object;
  co_return fail("this node does not match the node affinity of persistentvolume \"{}\"",
                 claim.volume);
}

}  // namespace minion::executor
