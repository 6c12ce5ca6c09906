// Who is calling, and whether they may. The API server decides, and its answers are kept a while.
#pragma once

#include <map>

#include "common/http/x509.h"
#include "common/kube/client.h"

namespace minion::kube {

// What a SubjectAccessReview says of a caller: user, groups, and perhaps uid and extra.
using User = Json;

class Access {
 public:
  explicit Access(Client& client) : client_(client) {}

  // Errors are replies: 401, or 503 when the API server gives no verdict.
  Task<Result<User>> authenticate(Result<http::Subject> certified, const http::Headers& headers);
  Task<Result<bool>> allows_resource(User user, Json attributes);
  Task<Result<bool>> allows_path(User user, const std::string& verb, const std::string& path);

 private:
  // Tokens and permissions have one each, so that strangers' tokens crowd out no known caller.
  struct Reviewer {
    struct Verdict {
      Json status;
      TimePoint expires;
    };

    std::string group;
    std::string kind;
    std::string approval;  // The member of the status that says yes.
    int open_questions = 0;
    std::map<std::string, Verdict> verdicts;  // By the hash of the question.

    void remember(const std::string& key, const Json& status);
  };

  Task<Result<bool>> allows(Json spec);
  Task<Result<Json>> review(Reviewer& reviewer, Json spec);

  Client& client_;
  Reviewer tokens_{"authentication.k8s.io/v1", "TokenReview", "authenticated"};
  Reviewer permissions_{"authorization.k8s.io/v1", "SubjectAccessReview", "allowed"};
};

}  // namespace minion::kube
