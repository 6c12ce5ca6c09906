// One unary gRPC call on a connection of its own, in HTTP/2 without TLS.
#pragma once

#include <string>

#include "common/base/units.h"
#include "common/http/socket.h"

namespace minion::grpc {

// The status codes that Minion acts on. A server may send any number.
enum Code : int {
  kOk = 0,
  kCanceled = 1,
  kUnknown = 2,
  kInvalidArgument = 3,
  kDeadlineExceeded = 4,
  kNotFound = 5,
  kResourceExhausted = 8,
  kAborted = 10,
  kOutOfRange = 11,
  kUnimplemented = 12,
  kUnavailable = 14,
};

std::string code_name(int code);  // As Go spells it: "NotFound".

struct Request {
  std::string authority;
  std::string method;  // "/package.Service/Method"
  std::string user_agent;
  std::string message;  // In protobuf's encoding.
  Bytes longest_reply;
};

struct Reply {
  int code = kUnknown;
  std::string description;  // Of a code other than kOk.
  std::string message;
};

// Fails only if no gRPC status came. It has no time limit of its own. `socket` must outlive it.
Task<Result<Reply>> call(http::Socket& socket, Request request);

}  // namespace minion::grpc
