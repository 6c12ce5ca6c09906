// Who is calling, and whether they may. The API server decides, and its answers are kept a while.
#pragma once

#include <map>

#include "common/kube/client.h"
#include "executor/server/calls.h"
#include "executor/server/tls.h"

namespace minion::executor::server {

// What a SubjectAccessReview says of a caller: user, groups, and perhaps uid and extra.
using User = Json;

class Access {
 public:
  Access(kube::Client& client, std::string node_name);

  // Errors are replies: 401, 403, or 503 when the API server gives no verdict.
  Task<Result<User>> authenticate(const TlsSocket& socket, const http::Headers& headers,
                                  Authorities authorities);
  Task<Result<>> authorize(User user, Permission permission);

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

  Task<Result<Json>> review(Reviewer& reviewer, Json spec);

  kube::Client& client_;
  std::string node_name_;
  Reviewer tokens_{"authentication.k8s.io/v1", "TokenReview", "authenticated"};
  Reviewer permissions_{"authorization.k8s.io/v1", "SubjectAccessReview", "allowed"};
};

}  // namespace minion::executor::server
