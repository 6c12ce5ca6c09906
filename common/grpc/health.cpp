#include "common/grpc/health.h"

#include <array>
#include <protozero/pbf_reader.hpp>
#include <protozero/pbf_writer.hpp>

namespace minion::grpc {
namespace {

constexpr protozero::pbf_tag_type kServiceField = 1;
constexpr protozero::pbf_tag_type kStatusField = 1;
constexpr auto kStatuses =
    std::to_array<std::string_view>({"UNKNOWN", kServing, "NOT_SERVING", "SERVICE_UNKNOWN"});

}  // namespace

std::string encode_health_request(const std::string& service) {
  std::string message;
  if (!service.empty()) protozero::pbf_writer(message).add_string(kServiceField, service);
  return message;
}

Result<std::string> decode_health_response(const std::string& message) {
  std::uint32_t status = 0;
  try {
    protozero::pbf_reader reader(message);
    while (reader.next(kStatusField, protozero::pbf_wire_type::varint))
      status = reader.get_uint32();
  } catch (const protozero::exception& error) {
    return fail("the server's message cannot be decoded: {}", error.what());
  }
  return status < kStatuses.size() ? std::string(kStatuses.at(status)) : std::to_string(status);
}

}  // namespace minion::grpc
