// Runs the host's CNI plugins for a sandbox.
#pragma once

#include "common/base/task.h"
#include "common/kube/meta.h"
#include "network/cni/config.h"

namespace minion::network::cni {

// All that undoing an ADD needs, since the configuration may have changed by then.
struct Attachment {
  std::string sandbox;
  kube::Meta pod;  // Its namespace, name and UID.
  Json config;
  std::vector<HostPort> ports;
  Json result;  // Null until the ADD has ended.
};

Json encode_attachment(const Attachment& attachment);
Result<Attachment> decode_attachment(JsonView json);

struct Call {
  Attachment attachment;
  std::string network_namespace;  // A path. For a DEL it is empty if the sandbox has ended.
  std::string bin_dirs;           // With colons between them.
};

Task<Result<Json>> add(Loop& loop, Call call);
// It may be repeated, and may follow an ADD that failed or never ran.
Task<Result<>> del(Loop& loop, Call call);

}  // namespace minion::network::cni
