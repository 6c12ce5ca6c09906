// The keys, certificates and kubeconfigs of a control plane. kubeadm makes and renews them all.
#pragma once

#include "common/http/credential.h"
#include "scheduler/init/kubeadm.h"

namespace minion::scheduler::init {

// Fails unless the keys that all hosts of a cluster share are here and whole. kubeadm would replace
// a damaged one with a new one, which nothing else in the cluster trusts.
Result<> check_shared_keys();

// The same for this host's own certificates, which `init` can make again.
Result<> check_own_certificates();

// Makes those that are missing, damaged or due, and the kubeconfigs that do not lead to `server`.
Result<> make_certificates(Host& host, const Kubeadm& kubeadm, const std::string& server);

enum class Renewal { kPastHalfLife, kAll };
Result<> renew_certificates(Host& host, const Kubeadm& kubeadm, Renewal which);

// When a file was last written that the static pod of this name reads as it starts.
WallTime certificates_changed_at(std::string_view pod);

// All that renew_certificates() looks after. Empty on a host that `init` has not set up.
http::Credentials read_certificates();

}  // namespace minion::scheduler::init
