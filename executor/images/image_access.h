// Who may run an image that is on the host, without asking its registry. No I/O.
#pragma once

#include <map>
#include <optional>

#include "common/base/json.h"
#include "common/kube/meta.h"
#include "executor/runtime/images.h"

namespace minion::executor::images {

// What a pod has that can open a private image: a login, the Secret that held it, or the service
// account for which a provider gave it. The last two still hold when the password has changed.
using Proofs = std::vector<std::string>;
std::string proof_of_login(const RegistryCredential& login);
std::string proof_of_object(const kube::Uid& uid);

class ImageAccess {
 public:
  // For nobody.
  explicit ImageAccess(std::string image_id) : id_(std::move(image_id)) {}
  // For every pod, under the names that it has.
  static ImageAccess of_preloaded(const StoredImage& image);

  // Gives nothing for a record that is damaged, or of a later version.
  static std::optional<ImageAccess> decode(JsonView json);
  Json encode() const;

  const std::string& image_id() const { return id_; }

  // For a repository that the image did not come from, as when a pod names the image by its id,
  // access to any repository is enough.
  bool allows(const std::string& repository, const Proofs& proofs) const;

  // After a pull. One that took no proofs opens the image to every pod.
  void grant(const std::string& repository, const Proofs& proofs);

  bool operator==(const ImageAccess&) const = default;

 private:
  struct Grants {
    bool everyone = false;
    std::vector<std::string> hashes;  // Of proofs, the latest last.

    bool operator==(const Grants&) const = default;
  };

  std::string hash_of(const std::string& proof) const;

  std::string id_;
  std::map<std::string, Grants> repositories_;
};

// A pull with a pod's own login that has begun. Its image may arrive before anything records whose
// it is, or after the executor has died.
struct PullIntent {
  std::string repository;
  std::vector<std::string> ids_before;

  static std::optional<PullIntent> decode(JsonView json);
  Json encode() const;

  bool may_have_brought(const StoredImage& image) const;
};

}  // namespace minion::executor::images
