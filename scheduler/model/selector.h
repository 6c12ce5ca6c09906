// Brings the selector types, which placement uses throughout, into this namespace.
#pragma once

#include "common/kube/selector.h"

namespace minion::scheduler {

using kube::decode_label_selector;
using kube::decode_node_term;
using kube::NodeTerm;
using kube::parse_selector;
using kube::Requirement;
using kube::Selector;
using kube::selector_of;

}  // namespace minion::scheduler
