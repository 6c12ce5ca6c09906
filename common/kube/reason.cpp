#include "common/kube/reason.h"

#include "common/http/message.h"

namespace minion::kube {
namespace {

bool has_cause(JsonView status, std::string_view key, std::string_view value) {
  for (const JsonView cause : status["details"]["causes"].items()) {
    if (cause[key].text() == value) return true;
  }
  return false;
}

}  // namespace

std::string_view to_string(Reason reason) {
  switch (reason) {
    case Reason::kBadRequest: return "BadRequest";
    case Reason::kUnauthorized: return "Unauthorized";
    case Reason::kForbidden: return "Forbidden";
    case Reason::kNamespaceTerminating: return "NamespaceTerminating";
    case Reason::kNotFound: return "NotFound";
    case Reason::kConflict: return "Conflict";
    case Reason::kGone: return "Gone";
    case Reason::kInvalid:
    case Reason::kUidChanged: return "Invalid";
    case Reason::kTooManyRequests: return "TooManyRequests";
    case Reason::kServerError: return "InternalError";
    case Reason::kOther: break;
  }
  return "Unknown";
}

Reason decode_reason(int http_status, JsonView status) {
  switch (http_status) {
    case http::kBadRequest: return Reason::kBadRequest;
    case http::kUnauthorized: return Reason::kUnauthorized;
    case http::kForbidden:
      return has_cause(status, "reason", "NamespaceTerminating") ? Reason::kNamespaceTerminating
                                                                 : Reason::kForbidden;
    case http::kNotFound: return Reason::kNotFound;
    case http::kConflict: return Reason::kConflict;
    case http::kGone: return Reason::kGone;
    case http::kUnprocessableContent:
      return has_cause(status, "field", "metadata.uid") ? Reason::kUidChanged : Reason::kInvalid;
    case http::kTooManyRequests: return Reason::kTooManyRequests;
    default:
      return http_status >= http::kInternalServerError ? Reason::kServerError : Reason::kOther;
  }
}

}  // namespace minion::kube
