// Clients can ask for any number of descriptors. Some are kept from them, so that the proxy can
// still reach the API server and change routes.
#pragma once

#include "common/base/files.h"

namespace minion::proxy {

// Returns the descriptor, unless it is one of the reserved ones. Then it closes it, and sets errno
// to EMFILE.
Fd unless_reserved(Fd descriptor);

}  // namespace minion::proxy
