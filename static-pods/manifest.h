// From the bytes of files to checked pods. Nothing here does I/O.
#pragma once

#include <map>
#include <set>
#include <string>
#include <vector>

#include "common/base/json.h"
#include "common/kube/pod.h"
#include "static-pods/problem.h"

namespace minion::static_pods {

// Contents by name. A name is relative to its source, and has slashes only in an archive.
using Files = std::map<std::string, std::string, std::less<>>;

// One valid pod, as its file has it.
struct Manifest {
  std::string file;
  int line = 0;
  // A v1 Pod that has a namespace, and has no nulls, status or metadata that a server assigns.
  Json json;

  std::string key() const;  // "NAMESPACE/NAME"
  kube::Pod pod() const { return kube::decode_pod(json); }

  // The line is not compared, since moving a pod within its file does not change it.
  bool operator==(const Manifest& other) const { return file == other.file && json == other.json; }
};

struct ManifestSet {
  // In the order of their files' names. No two have one key, and a file with an error gives none.
  std::vector<Manifest> manifests;
  std::vector<Problem> problems;
  // The files that the manifests come from: what there is to pack or to unpack.
  Files files;

  bool has_errors() const;
};

using FileNames = std::set<std::string, std::less<>>;

// When files compete for a pod's name or for room within the limits, an original wins over its
// backup, then a file that is `in_use` over a new one, and then the shorter name.
ManifestSet read_manifests(Files files, const FileNames& in_use = {});

}  // namespace minion::static_pods
