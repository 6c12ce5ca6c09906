// Adds this host to the etcd of the host in Record::joining.
//
// It joins as a learner, which has no vote. So if it never comes up, the others keep their quorum.
// Each step can be repeated.
#pragma once

#include "scheduler/init/record.h"

namespace minion::scheduler::init {

// Before this host's etcd starts. It sets Record::etcd_members.
Result<> add_learner(Host& host, Record& record);

// After it has started. It clears Record::joining.
Result<> promote_learner(Host& host, Record& record);

}  // namespace minion::scheduler::init
