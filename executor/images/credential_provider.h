// Runs one image credential provider, and caches its answers in memory.
#pragma once

#include <map>
#include <memory>

#include "common/base/condition.h"
#include "common/base/semaphore.h"
#include "common/kube/pod.h"
#include "executor/images/provider_messages.h"

namespace minion::executor {
class ApiConnection;
}  // namespace minion::executor

namespace minion::executor::images {

struct ServiceAccount {
  kube::Uid uid;
  StringMap annotations;
};

struct ProvidedLogins {
  std::vector<RegistryCredential> credentials;
  kube::Uid account;  // Whose token they were given for. Empty if they are the node's.
};

// It must outlive its tasks, and so must the pods that they are given.
class CredentialProvider {
 public:
  // `api` is null on a node that has no API server.
  CredentialProvider(Loop& loop, ApiConnection* api, ProviderConfig config, std::string bin_dir)
      : loop_(loop), api_(api), config_(std::move(config)), bin_dir_(std::move(bin_dir)) {}

  const ProviderConfig& config() const { return config_; }
  bool serves(std::string_view repository) const;

  // The pod's service account, if this provider would be given a token of it. It has only the
  // annotations that the provider asks for.
  Task<Result<std::optional<ServiceAccount>>> account_of(const kube::Pod& pod);

  // Those that match the repository. No error quotes what the program has printed.
  Task<Result<ProvidedLogins>> provide(const kube::Pod& pod, std::string repository);

 private:
  using Credentials = std::vector<RegistryCredential>;

  struct Question {
    std::string repository;
    std::string asker;  // Equal for the pods that may share an answer.
    std::shared_ptr<const kube::Pod> token_for;
    StringMap annotations;
  };
  // Pods that ask the same at the same time share one. It is killed when none of them waits.
  struct Run {
    std::optional<Result<Credentials>> outcome;
    Condition ended;
    Job job;
  };
  struct Answer {
    Credentials credentials;
    TimePoint expires;
  };
  using Key = std::pair<std::string, std::string>;  // An asker, and an image or a registry.

  static Key key_of(const Question& question, CacheScope scope);
  std::optional<Credentials> recall(const Question& question);
  void remember(const Question& question, const ProviderResponse& response);
  Task<Result<Credentials>> answer(Question question);
  Task<> run_in_time(Question question, Run& run);
  Task<Result<Credentials>> run_in_turn(Question question);

  Loop& loop_;
  ApiConnection* api_;
  ProviderConfig config_;
  std::string bin_dir_;
  std::map<Key, Answer> answers_;
  std::map<Key, std::weak_ptr<Run>> runs_;
  Semaphore processes_{4};  // They use the minion's own memory.
};

}  // namespace minion::executor::images
