#include "executor/images/pod_logins.h"

#include <set>

#include "common/base/background.h"
#include "executor/images/credential_provider.h"
#include "executor/runtime/image_names.h"

namespace minion::executor::images {
namespace {

// Each costs a request, at a rate that all of the node's pods share.
constexpr std::size_t kMostPullSecrets = 64;
constexpr std::size_t kMostLoginsOfASecret = 16;

struct PullSecret {
  kube::Uid uid;
  std::vector<RegistryCredential> credentials;
};

Task<Result<PullSecret>> read_pull_secret(const NodeContext& node, std::string ns,
                                          std::string name) {
  if (node.api == nullptr) co_return fail("this node has no --kubeconfig");
  const kube::ConfigRef ref{kube::ConfigRef::Kind::kSecret, std::move(name)};
  const std::vector<kube::ConfigRef> refs(1, ref);
  const auto data = co_await node.api->inputs.fetch(ns, refs);
  if (!data) co_return fail(data.error());
  const auto secret = find_config(*data, ref);
  if (!secret) co_return fail(secret.error());
  for (const char* key : {".dockerconfigjson", ".dockercfg"}) {
    const auto text = (*secret)->find(key);
    if (text == (*secret)->end()) continue;
    auto credentials = parse_credentials(text->second);
    if (!credentials) co_return fail(credentials.error());
    co_return PullSecret{data->begin()->second.uid, std::move(*credentials)};
  }
  co_return fail("it has no key .dockerconfigjson");
}

// A home directory may be on a network file system that hangs.
Task<Result<std::vector<RegistryCredential>>> read_host_credentials(Loop& loop,
                                                                    const std::string& path) {
  using Credentials = std::vector<RegistryCredential>;
  return compute_in_background<Credentials>(loop, [path]() -> Result<Credentials> {
    if (!path_exists(path)) return {};
    return read_file(path, mebibytes(1)).and_then(parse_credentials);
  });
}

}  // namespace

Task<Proofs> PodLogins::proofs_in_secrets() {
  if (!secrets_proofs_) co_await read_secrets();
  co_return *secrets_proofs_;
}

Task<Proofs> PodLogins::proofs_of_service_account() {
  if (!unasked_) co_await find_providers();
  Proofs proofs;
  for (const auto& provider : *unasked_) {
    const auto account = co_await provider->account_of(pod_);
    if (!account) warn_of(*provider, account.error());
    if (account && *account) proofs.push_back(proof_of_object((*account)->uid));
  }
  co_return proofs;
}

Task<std::optional<Login>> PodLogins::next() {
  if (!secrets_proofs_) co_await read_secrets();
  if (untried_.empty() && !std::exchange(read_host_, true)) co_await read_host_logins();
  if (untried_.empty() && !unasked_) co_await find_providers();
  while (untried_.empty() && !unasked_->empty()) co_await ask_next_provider();
  if (!std::exchange(gave_any_, true) && untried_.empty()) untried_.emplace_back();
  if (untried_.empty()) co_return std::nullopt;
  Login login = std::move(untried_.front());
  untried_.pop_front();
  co_return login;
}

Task<> PodLogins::read_secrets() {
  secrets_proofs_.emplace();
  std::set<std::string> read;
  for (const std::string& name : pod_.spec.pull_secrets) {
    if (name.empty() || !read.insert(name).second) continue;
    if (read.size() > kMostPullSecrets) {
      node_.record_warning(
          pod_, "", "FailedToRetrieveImagePullSecret",
          fmt::format("Only the first {} image pull secrets are used", kMostPullSecrets));
      break;
    }
    const auto secret = co_await read_pull_secret(node_, pod_.meta.ns, name);
    if (!secret) {
      node_.record_warning(
          pod_, "", "FailedToRetrieveImagePullSecret",
          fmt::format("Unable to retrieve some image pull secrets ({}); attempting to pull "
                      "the image may not succeed: {}",
                      name, secret.error().message));
      continue;
    }
    // A checkpoint of an earlier version has no UID.
    Proofs of_secret;
    if (!secret->uid.str().empty()) of_secret.push_back(proof_of_object(secret->uid));
    secrets_proofs_->insert(secrets_proofs_->end(), of_secret.begin(), of_secret.end());
    std::vector<RegistryCredential> matching = credentials_for(image_, secret->credentials);
    matching.resize(std::min(matching.size(), kMostLoginsOfASecret));
    for (const RegistryCredential& credential : matching) {
      secrets_proofs_->push_back(proof_of_login(credential));
      untried_.push_back({credential, of_secret});
      untried_.back().proofs.push_back(secrets_proofs_->back());
    }
  }
}

Task<> PodLogins::read_host_logins() {
  const std::string& path = node_.options.registry_config;
  const auto all = co_await read_host_credentials(node_.loop, path);
  if (!all) {
    co_return node_.record_warning(
        pod_, "", "FailedToReadDockerConfig",
        fmt::format("--docker-config {} is not used: {}", path, all.error().message));
  }
  for (const RegistryCredential& each : credentials_for(image_, *all)) untried_.push_back({each});
}

Task<> PodLogins::find_providers() {
  const auto refreshed = co_await node_.credential_providers->refresh(node_);
  if (!refreshed) {
    node_.record_warning(pod_, "", "FailedToReadCredentialProviderConfig",
                         refreshed.error().message);
  }
  unasked_ = node_.credential_providers->serving(full_repository(image_));
}

Task<> PodLogins::ask_next_provider() {
  const std::shared_ptr<CredentialProvider> provider = unasked_->front();
  unasked_->erase(unasked_->begin());
  const auto provided = co_await provider->provide(pod_, full_repository(image_));
  if (!provided) co_return warn_of(*provider, provided.error());
  Proofs proofs;
  if (!provided->account.str().empty()) proofs.push_back(proof_of_object(provided->account));
  for (const RegistryCredential& each : provided->credentials) untried_.push_back({each, proofs});
}

void PodLogins::warn_of(const CredentialProvider& provider, const Error& error) const {
  node_.record_warning(pod_, "", "FailedToRetrieveImageCredentials",
                       fmt::format("The credential provider {} gave no login for \"{}\": {}",
                                   provider.config().name, image_, error.message));
}

}  // namespace minion::executor::images
