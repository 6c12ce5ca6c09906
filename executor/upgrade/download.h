// Fetches the program that an order names, and checks it against the order's size and digest.
#pragma once

#include "common/contract/upgrade.h"
#include "common/http/transport.h"

namespace minion::executor {

// The order must outlive the task. After a failure, `path` may hold a part of the program.
Task<Result<>> download_program(Loop& loop, http::MakeTransport make_transport,
                                const contract::UpgradeOrder& order, std::string path);

}  // namespace minion::executor
