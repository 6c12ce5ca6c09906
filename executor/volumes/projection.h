// The files of one pod's configMap, secret, downwardAPI and projected volumes.
#pragma once

#include "executor/pods/config/api_inputs.h"
#include "executor/volumes/atomic_dir.h"

namespace minion::executor {

class Projector {
 public:
  // `api` is null on a node that has no API server.
  explicit Projector(ApiInputs* api) : api_(api) {}

  // Reads ConfigMaps and Secrets again each time, and asks for a token only when the last is due
  // for renewal.
  Task<Result<FileSet>> project(PodContext context, kube::Volume volume);

  // When the first of its tokens is to be replaced, or never.
  WallTime next_renewal() const;

  void forget_tokens() { tokens_.clear(); }

 private:
  ApiInputs* api_;
  std::map<std::string, Token> tokens_;  // By "VOLUME/PATH".
};

bool may_be_secret(const kube::ProjectedVolume& volume);

// What the files cost in a tmpfs, where even an empty one takes memory.
Bytes size_of(const FileSet& files);

// A token is private to the pod's user or fsGroup, where it has one.
FileContents token_contents(const kube::PodSpec& pod, std::string token, int default_mode);

}  // namespace minion::executor
