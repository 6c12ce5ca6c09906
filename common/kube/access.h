// Authenticates and authorizes the clients of one of Minion's servers. The API server decides,
// through TokenReviews and SubjectAccessReviews, and its answers are cached.
#pragma once

#include <map>

#include "common/base/semaphore.h"
#include "common/http/refusal.h"
#include "common/http/x509.h"
#include "common/kube/client.h"

namespace minion::kube {

// What a SubjectAccessReview says of a caller: user, groups, and perhaps uid and extra.
using User = Json;

// Creates a review, such as a SubjectAccessReview, and gives its status. That changes nothing,
// since the API server only answers a review and does not store it.
Task<Result<Json>> review(Client& client, std::string group, std::string kind, Json spec);

class Access {
 public:
  explicit Access(Client& client) : client_(client) {}

  // Each refuses with 503 when the API server gives no answer, and the first also with 401.
  Task<http::OrRefusal<User>> authenticate(Result<http::Subject> certified,
                                           const http::Headers& headers);
  Task<http::OrRefusal<bool>> allows_resource(User user, Json attributes);
  Task<http::OrRefusal<bool>> allows_path(User user, const std::string& verb,
                                          const std::string& path);

 private:
  static constexpr std::size_t kMostReviewsInFlight = 4;

  // Tokens and permissions have one each, so that strangers' tokens cannot delay the review of a
  // known user, or push its answer out of the cache.
  struct Reviewer {
    struct CachedStatus {
      Json status;
      TimePoint expires;
    };

    std::string group;
    std::string kind;
    std::string approval;  // The member of a review's status that says yes.
    Semaphore in_flight{kMostReviewsInFlight};
    std::map<std::string, CachedStatus> cache;  // By the hash of the review's spec.

    std::optional<Json> find(const std::string& key, TimePoint now) const;
    void remember(const std::string& key, const Json& status, TimePoint now);
  };

  Task<http::OrRefusal<bool>> allows(Json spec);
  // Gives the review's status.
  Task<http::OrRefusal<Json>> review(Reviewer& reviewer, Json spec);

  Client& client_;
  Reviewer tokens_{"authentication.k8s.io", "TokenReview", "authenticated"};
  Reviewer permissions_{"authorization.k8s.io", "SubjectAccessReview", "allowed"};
};

}  // namespace minion::kube
