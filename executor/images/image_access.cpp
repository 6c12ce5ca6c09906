#include "executor/images/image_access.h"

#include <algorithm>

#include "common/base/encoding.h"
#include "executor/runtime/image_names.h"

namespace minion::executor::images {
namespace {

constexpr int kPullRecordVersion = 1;
// Pods choose both. Whoever is left out has to ask the registry again.
constexpr std::size_t kMostRepositoriesOfAnImage = 32;
constexpr std::size_t kMostProofsOfARepository = 200;

}  // namespace

std::string proof_of_login(const RegistryCredential& login) {
  return sha256_hex(fmt::format("{}:{}{}:{}{}", login.username.size(), login.username,
                                login.password.size(), login.password, login.identity_token));
}

std::string proof_of_object(const kube::Uid& uid) {
  return "uid:" + uid.str();
}

ImageAccess ImageAccess::of_preloaded(const StoredImage& image) {
  ImageAccess access(image.id);
  for (const std::string& name : image.names) access.grant(full_repository(name), {});
  if (image.names.empty()) access.grant("", {});
  return access;
}

std::optional<ImageAccess> ImageAccess::decode(JsonView json) {
  if (json["version"].integer() != kPullRecordVersion) return std::nullopt;
  ImageAccess access(json["id"].string());
  for (const auto& [repository, grants] : json["repositories"].members()) {
    access.repositories_[std::string(repository)] = {grants["everyone"].boolean(),
                                                     grants["proofs"].strings()};
  }
  return access;
}

Json ImageAccess::encode() const {
  Json repositories = Json::object();
  for (const auto& [repository, grants] : repositories_) {
    repositories.set(repository,
                     Json::object({{"everyone", grants.everyone}, {"proofs", grants.hashes}}));
  }
  return Json::object(
      {{"version", kPullRecordVersion}, {"id", id_}, {"repositories", repositories}});
}

bool ImageAccess::allows(const std::string& repository, const Proofs& proofs) const {
  std::set<std::string> shown;
  for (const std::string& proof : proofs) shown.insert(hash_of(proof));
  const auto opens = [&](const std::pair<const std::string, Grants>& entry) {
    const auto is_shown = [&](const std::string& hash) { return shown.contains(hash); };
    return entry.second.everyone || std::ranges::any_of(entry.second.hashes, is_shown);
  };
  const auto own = repositories_.find(repository);
  return own != repositories_.end() ? opens(*own) : std::ranges::any_of(repositories_, opens);
}

void ImageAccess::grant(const std::string& repository, const Proofs& proofs) {
  if (repositories_.size() >= kMostRepositoriesOfAnImage && !repositories_.contains(repository)) {
    return;
  }
  Grants& grants = repositories_[repository];
  if (proofs.empty()) grants = {.everyone = true};
  if (grants.everyone) return;
  for (const std::string& proof : proofs) {
    const std::string hash = hash_of(proof);
    std::erase(grants.hashes, hash);
    grants.hashes.push_back(hash);
    if (grants.hashes.size() > kMostProofsOfARepository) grants.hashes.erase(grants.hashes.begin());
  }
}

std::string ImageAccess::hash_of(const std::string& proof) const {
  return sha256_hex(id_ + proof).substr(0, 32);
}

std::optional<PullIntent> PullIntent::decode(JsonView json) {
  if (json["version"].integer() != kPullRecordVersion) return std::nullopt;
  return PullIntent{json["repository"].string(), json["before"].strings()};
}

Json PullIntent::encode() const {
  return Json::object(
      {{"version", kPullRecordVersion}, {"repository", repository}, {"before", ids_before}});
}

// A pull stores the image, and then gives it a digest in the repository. One that an operator loads
// from a file has only tags.
bool PullIntent::may_have_brought(const StoredImage& image) const {
  if (std::ranges::count(ids_before, image.id) != 0) return false;
  return image.names.empty() || std::ranges::any_of(image.names, [&](const std::string& name) {
           return name.find('@') != std::string::npos && full_repository(name) == repository;
         });
}

}  // namespace minion::executor::images
