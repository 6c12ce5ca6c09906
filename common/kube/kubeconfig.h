#pragma once

#include <string>

#include "common/base/result.h"
#include "common/http/client.h"
#include "common/http/credential.h"

namespace minion::kube {

// How to reach an API server, and as whom. Files that the kubeconfig names have been read.
struct Config {
  std::string path;  // Of the kubeconfig, for messages and for reading it again.
  std::string server;
  std::string proxy_url;
  http::TlsOptions tls;
  std::string token;

  http::Credentials credentials() const;
};

// Takes the current context, or the only one.
Result<Config> load_kubeconfig(const std::string& path);

}  // namespace minion::kube
