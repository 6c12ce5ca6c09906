// Clients can ask for any number of descriptors. Some are kept from them, so that the proxy can
// still reach the API server and change routes.
#pragma once

#include "common/base/files.h"

namespace minion::proxy {

// Gives it back, or closes it and sets errno to EMFILE if it is one of those that are kept.
Fd unless_reserved(Fd descriptor);

}  // namespace minion::proxy
