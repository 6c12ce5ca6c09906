#include "common/kube/reason.h"

namespace minion::kube {
namespace {

bool has_cause(JsonView status, std::string_view key, std::string_view value) {
  for (const JsonView cause : status["details"]["causes"].items()) {
    if (cause[key].text() == value) return true;
  }
  return false;
}

}  // namespace

Reason decode_reason(int http_status, JsonView status) {
  switch (http_status) {
    case 400: return Reason::kBadRequest;
    case 401: return Reason::kUnauthorized;
    case 403:
      return has_cause(status, "reason", "NamespaceTerminating") ? Reason::kNamespaceTerminating
                                                                 : Reason::kForbidden;
    case 404: return Reason::kNotFound;
    case 409: return Reason::kConflict;
    case 410: return Reason::kGone;
    case 422:
      return has_cause(status, "field", "metadata.uid") ? Reason::kUidChanged : Reason::kInvalid;
    case 429: return Reason::kTooManyRequests;
    default: return http_status >= 500 ? Reason::kServerError : Reason::kOther;
  }
}

}  // namespace minion::kube
