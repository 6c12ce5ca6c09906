// Why Docker refused a call, as the code of an Error.
#pragma once

namespace minion::executor::docker::api {

enum class Refusal {
  kOther,
  kBadRequest,
  kNotFound,
  kConflict,  // A name is taken, or the container is not in a state that allows the call.
};

inline Refusal decode_refusal(int http_status) {
  switch (http_status) {
    case 400: return Refusal::kBadRequest;
    case 404: return Refusal::kNotFound;
    case 409: return Refusal::kConflict;
    default: return Refusal::kOther;
  }
}

}  // namespace minion::executor::docker::api
