// Calls to a driver or its registrar, on a Unix socket.
#pragma once

#include "common/base/task.h"
#include "common/grpc/call.h"
#include "executor/volumes/csi/protocol.h"

namespace minion::executor::csi {

constexpr Duration kOperationTimeout = 2min;  // The kubelet's.
constexpr Duration kQuestionTimeout = 10s;

// Gives the answer's message. The code of an error is a grpc::Code, or an errno if the request was
// never sent. An error has the driver's own words, without the request's secrets.
Task<Result<std::string>> call(Loop& loop, std::string socket, Request request,
                               Duration timeout = kOperationTimeout);

// Whether the driver may have done what was asked in spite of the error, or may still be at it.
bool leaves_outcome_open(const Error& error);

}  // namespace minion::executor::csi
