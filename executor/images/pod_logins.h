// The logins that one pod may use for one image.
#pragma once

#include <list>

#include "executor/images/image_access.h"
#include "executor/pods/node_context.h"

namespace minion::executor::images {

struct Login {
  RegistryCredential credential;
  Proofs proofs;  // Empty if every pod of the node may use it.
};

// A source of logins that cannot be read is only a warning, since the image may not need it. This
// must outlive its tasks, and the references must outlive this.
class PodLogins {
 public:
  PodLogins(const NodeContext& node, const kube::Pod& pod, std::string image)
      : node_(node), pod_(pod), image_(std::move(image)) {}

  // Neither runs a provider.
  Task<Proofs> proofs_in_secrets();
  Task<Proofs> proofs_of_service_account();

  // Those in the pod's imagePullSecrets, then the host's, and then each provider's. If there is
  // none, the only one is the empty login. A source is read only when those before it are used up,
  // so a provider that hangs holds up no pod that can do without it.
  Task<std::optional<Login>> next();

 private:
  Task<> read_secrets();
  Task<> read_host_logins();
  Task<> find_providers();
  Task<> ask_next_provider();
  void warn_of(const CredentialProvider& provider, const Error& error) const;

  const NodeContext& node_;
  const kube::Pod& pod_;
  std::string image_;
  std::list<Login> untried_;
  bool gave_any_ = false;
  std::optional<Proofs> secrets_proofs_;  // Set once the Secrets have been read.
  bool read_host_ = false;
  std::optional<ProviderSet::Providers> unasked_;
};

}  // namespace minion::executor::images
