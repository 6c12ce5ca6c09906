// Why a master or an agent refused a call, as the code of an Error.
#pragma once

namespace minion::mesos {

enum class Refusal {
  kOther,
  kBadRequest,
  kNotAllowed,  // It does not accept the credentials, or its ACLs forbid the call.
};

inline Refusal decode_refusal(int http_status) {
  if (http_status == 400) return Refusal::kBadRequest;
  return http_status == 401 || http_status == 403 ? Refusal::kNotAllowed : Refusal::kOther;
}

}  // namespace minion::mesos
