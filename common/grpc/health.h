// The messages of gRPC's health checking protocol, grpc.health.v1. No I/O.
#pragma once

#include <string>

#include "common/base/result.h"

namespace minion::grpc {

constexpr std::string_view kHealthCheck = "/grpc.health.v1.Health/Check";
constexpr std::string_view kServing = "SERVING";

std::string encode_health_request(const std::string& service);

// Gives the name of the serving status, or its number if it has no name.
Result<std::string> decode_health_response(const std::string& message);

}  // namespace minion::grpc
