// The keys, certificates and kubeconfigs of a control plane. kubeadm makes and renews them all.
#pragma once

#include "common/http/credential.h"
#include "scheduler/init/kubeadm.h"

namespace minion::scheduler::init {

// Fails unless the keys that all hosts of a cluster share are here and whole. kubeadm would replace
// a damaged one with a new one, which nothing else in the cluster trusts.
Result<> check_shared_keys();

// Makes those that are missing.
Result<> make_certificates(Host& host, const Kubeadm& kubeadm);

enum class Renewal { kPastHalfLife, kAll };
// Minion's own two kubeconfigs are made if they are missing, or if they are not for `server`, if
// that is given. They come last, so that the scheduler's health shows it if renewal keeps failing.
Result<> renew_certificates(Host& host, const Kubeadm& kubeadm, Renewal which,
                            const std::string& server = "");

// When a file was last written that the static pod of this name reads as it starts.
WallTime certificates_changed_at(std::string_view pod);

// All that renew_certificates() looks after. Empty on a host that `init` has not set up.
http::Credentials read_certificates();

}  // namespace minion::scheduler::init
