// Why the API server refused a call. An Error from kube::Client has one of these as its code,
// unless no answer came.
#pragma once

#include "common/base/json.h"
#include "common/base/result.h"

namespace minion::kube {

enum class Reason {
  kOther,
  kBadRequest,
  kUnauthorized,
  kForbidden,
  kNamespaceTerminating,  // Nothing new can be made in a namespace that is being deleted.
  kNotFound,
  kConflict,  // The object has changed, or it exists already.
  kGone,      // The server no longer has that resource version.
  kInvalid,
  kUidChanged,  // A patch names a UID, and the object of that name has another.
  kTooManyRequests,
  kServerError,
};

// As the API server spells it, where it has a word: "Forbidden".
std::string_view to_string(Reason reason);

// `status` is the Status object that came with the HTTP status, if one did.
Reason decode_reason(int http_status, JsonView status);

}  // namespace minion::kube
