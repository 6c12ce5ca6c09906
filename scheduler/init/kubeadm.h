// Calls kubeadm, with the settings of the cluster and of this host.
#pragma once

#include "scheduler/init/record.h"

namespace minion::scheduler::init {

// "v1.34.3". It fails if kubeadm is missing or too old.
Result<std::string> find_kubeadm_version(Host& host);

class Kubeadm {
 public:
  // The host and the record must outlive it.
  Kubeadm(Host& host, const Record& record, Json cluster)
      : host_(host), record_(record), cluster_(std::move(cluster)) {}

  // As in Host. `words` is "init phase certs all".
  Result<std::string> ask(std::string_view words) const;
  Result<> run(std::string_view words) const;

  // By their names without repository and tag: "etcd".
  Result<StringMap> images() const;

 private:
  std::string configuration() const;

  Host& host_;
  const Record& record_;
  Json cluster_;
};

}  // namespace minion::scheduler::init
