// Why a master or an agent refused a call, as the code of an Error.
#pragma once

#include "common/http/message.h"

namespace minion::mesos {

enum class Refusal {
  kOther,
  kBadRequest,
  kNotAllowed,  // It does not accept the credentials, or its ACLs forbid the call.
};

inline Refusal decode_refusal(int http_status) {
  if (http_status == http::kBadRequest) return Refusal::kBadRequest;
  return http_status == http::kUnauthorized || http_status == http::kForbidden
             ? Refusal::kNotAllowed
             : Refusal::kOther;
}

}  // namespace minion::mesos
