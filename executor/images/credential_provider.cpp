#include "executor/images/credential_provider.h"

#include <algorithm>

#include "common/base/encoding.h"
#include "common/base/program.h"
#include "common/base/strings.h"
#include "common/base/within.h"
#include "executor/node/api_connection.h"

namespace minion::executor::images {
namespace {

// A kubelet's limit.
constexpr Duration kTimeToProvide = 1min;
// Pods choose the images and the service accounts.
constexpr std::size_t kMostCachedAnswers = 256;
constexpr Duration kLongestCacheDuration = 365 * 24h;

// A provider's errors are not passed on, since they may hold a token or a password.
Task<Result<ProviderResponse>> run_provider(Loop& loop, const ProviderConfig& config,
                                            std::string bin_dir, ProviderRequest request) {
  Invocation invocation{.command = {absolute_path(bin_dir + "/" + config.name)},
                        .input = encode_provider_request(config, request),
                        .variables = config.variables,
                        .keeps_output = true};
  invocation.command.insert(invocation.command.end(), config.args.begin(), config.args.end());
  const auto exit = co_await run_to_exit(loop, std::move(invocation));
  if (!exit) co_return fail(exit.error());
  if (exit->code != 0)
    co_return fail("it exited with code {}; run it by hand to see why", exit->code);
  auto response = decode_provider_response(config, exit->output);
  if (!response) co_return fail(response.error(), "reading its answer");
  const auto is_token = [&](const RegistryCredential& each) {
    return each.password == request.token;
  };
  if (!request.token.empty() && !config.token->caches_by_token &&
      std::ranges::any_of(response->credentials, is_token)) {
    co_return fail("it gives the pod's own token as a password, which needs cacheType Token");
  }
  co_return response;
}

}  // namespace

bool CredentialProvider::serves(std::string_view repository) const {
  return std::ranges::any_of(config_.match_images, [&](const std::string& pattern) {
    return matches_image(pattern, repository);
  });
}

Task<Result<std::optional<ServiceAccount>>> CredentialProvider::account_of(const kube::Pod& pod) {
  const std::string& name = pod.spec.service_account;
  if (!config_.token || api_ == nullptr || name.empty()) co_return std::nullopt;
  const std::string path = kube::object_path("api/v1", "serviceaccounts", pod.meta.ns, name);
  const auto object = co_await api_->client.get(path);
  if (!object) co_return fail(object.error(), "reading serviceaccount \"{}\"", printable(name));
  const kube::Meta meta = kube::decode_meta(*object);
  ServiceAccount account{meta.uid};
  for (const std::string& key : config_.token->required_annotations) {
    if (!meta.annotations.contains(key)) co_return std::nullopt;
    account.annotations[key] = meta.annotation(key);
  }
  for (const std::string& key : config_.token->optional_annotations) {
    if (meta.annotations.contains(key)) account.annotations[key] = meta.annotation(key);
  }
  co_return account;
}

Task<Result<ProvidedLogins>> CredentialProvider::provide(const kube::Pod& pod,
                                                         std::string repository) {
  const auto account = co_await account_of(pod);
  if (!account) co_return fail(account.error());
  ProvidedLogins provided;
  Question question{repository};
  if (*account) {
    provided.account = (*account)->uid;
    question.annotations = (*account)->annotations;
    question.token_for = std::make_shared<const kube::Pod>(pod);
    // A token is bound to its pod.
    const kube::Uid& asker = config_.token->caches_by_token ? pod.meta.uid : provided.account;
    question.asker =
        sha256_hex(Json::array({asker.str(), provided.account.str(), question.annotations}).dump());
  } else if (config_.token && config_.token->requires_account) {
    co_return provided;
  }
  const auto credentials = co_await answer(std::move(question));
  if (!credentials) co_return fail(credentials.error());
  provided.credentials = credentials_for(repository, *credentials);
  co_return provided;
}

CredentialProvider::Key CredentialProvider::key_of(const Question& question, CacheScope scope) {
  const std::string& image = question.repository;
  switch (scope) {
    case CacheScope::kImage: return {question.asker, image};
    case CacheScope::kRegistry: return {question.asker, image.substr(0, image.find('/'))};
    case CacheScope::kGlobal: break;
  }
  return {question.asker, ""};
}

std::optional<CredentialProvider::Credentials> CredentialProvider::recall(
    const Question& question) {
  std::erase_if(answers_, [&](const auto& each) { return each.second.expires <= loop_.now(); });
  for (const CacheScope scope : {CacheScope::kImage, CacheScope::kRegistry, CacheScope::kGlobal}) {
    const auto found = answers_.find(key_of(question, scope));
    if (found != answers_.end()) return found->second.credentials;
  }
  return std::nullopt;
}

void CredentialProvider::remember(const Question& question, const ProviderResponse& response) {
  if (response.cache_duration <= 0s) return;
  if (answers_.size() >= kMostCachedAnswers) {
    const auto expiry = [](const auto& each) { return each.second.expires; };
    answers_.erase(std::ranges::min_element(answers_, {}, expiry));
  }
  answers_[key_of(question, response.scope)] = {response.credentials,
                                                loop_.now() + response.cache_duration};
}

Task<Result<CredentialProvider::Credentials>> CredentialProvider::answer(Question question) {
  if (auto known = recall(question)) co_return std::move(*known);
  std::erase_if(runs_, [](const auto& each) { return each.second.expired(); });
  std::weak_ptr<Run>& shared = runs_[key_of(question, CacheScope::kImage)];
  std::shared_ptr<Run> run = shared.lock();
  if (!run || run->outcome) {
    shared = run = std::make_shared<Run>();
    run->job = Job(loop_, run_in_time(std::move(question), *run));
  }
  while (!run->outcome) co_await run->ended.wait();
  co_return *run->outcome;
}

Task<> CredentialProvider::run_in_time(Question question, Run& run) {
  auto running = within(loop_, kTimeToProvide, run_in_turn(std::move(question)));
  run.outcome = co_await running;
  if (!run.outcome)
    run.outcome = fail("it did not answer within {}", format_duration(kTimeToProvide));
  run.ended.notify_all();
}

Task<Result<CredentialProvider::Credentials>> CredentialProvider::run_in_turn(Question question) {
  const auto permit = co_await processes_.acquire();
  // A run for another image may have answered for the whole registry meanwhile.
  if (auto known = recall(question)) co_return std::move(*known);
  ProviderRequest request{.repository = question.repository, .annotations = question.annotations};
  Duration longest = kLongestCacheDuration;
  if (question.token_for) {
    const kube::TokenFile wanted{.audience = config_.token->audience};
    const auto token = co_await api_->inputs.request_token(question.token_for, wanted);
    if (!token) co_return fail(token.error());
    request.token = token->text;
    if (config_.token->caches_by_token) longest = token->renew_at - loop_.wall_time();
  }
  auto response = co_await run_provider(loop_, config_, bin_dir_, std::move(request));
  if (!response) co_return fail(response.error());
  response->cache_duration = std::min(response->cache_duration, longest);
  remember(question, *response);
  co_return std::move(response->credentials);
}

}  // namespace minion::executor::images
