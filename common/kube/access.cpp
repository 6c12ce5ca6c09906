#include "common/kube/access.h"

#include <algorithm>

#include "common/base/encoding.h"
#include "common/base/strings.h"

namespace minion::kube {
namespace {

constexpr Duration kApprovalLifetime = 1min;
constexpr Duration kDenialLifetime = 5s;
constexpr std::size_t kMostCachedReviews = 256;

std::string bearer_token(const http::Headers& headers) {
  constexpr std::string_view kScheme = "bearer ";
  const std::string value = http::find_header(headers, "Authorization");
  if (!to_lower(value).starts_with(kScheme)) return "";
  const std::string_view token = trim(std::string_view(value).substr(kScheme.size()));
  const auto is_visible = [](char c) { return c > ' ' && c <= '~'; };
  return std::string(std::all_of(token.begin(), token.end(), is_visible) ? token : "");
}

User user_of_certificate(http::Subject subject) {
  subject.organizations.emplace_back("system:authenticated");
  return Json::object({{"user", subject.common_name}, {"groups", subject.organizations}});
}

User user_of_token(JsonView reviewed) {
  User user = Json::object({{"user", reviewed["username"]}});
  for (const char* member : {"groups", "uid", "extra"}) {
    user.set_unless_empty(member, reviewed[member]);
  }
  return user;
}

}  // namespace

Task<Result<Json>> review(Client& client, std::string group, std::string kind, Json spec) {
  Json object = Json::object({{"apiVersion", group + "/v1"}, {"kind", kind}});
  object.set_unless_empty("spec", std::move(spec));
  const std::string path = fmt::format("/apis/{}/v1/{}s", group, to_lower(kind));
  const auto answer = co_await client.create(path, object);
  if (!answer) co_return fail(answer.error());
  co_return Json((*answer)["status"]);
}

Task<http::OrRefusal<User>> Access::authenticate(Result<http::Subject> certified,
                                                 const http::Headers& headers) {
  if (certified) co_return user_of_certificate(*certified);
  const std::string token = bearer_token(headers);
  if (token.empty()) {
    co_return http::refuse(http::kUnauthorized, "Unauthorized: {}", certified.error().message);
  }

  Json spec;
  spec.set("token", token);
  const auto status = co_await review(tokens_, std::move(spec));
  if (!status) co_return status;
  if ((*status)[tokens_.approval].boolean()) co_return user_of_token((*status)["user"]);
  co_return http::refuse(http::kUnauthorized,
                         "Unauthorized: the API server does not accept the token");
}

Task<http::OrRefusal<bool>> Access::allows_resource(User user, Json attributes) {
  return allows(user.set("resourceAttributes", std::move(attributes)));
}

Task<http::OrRefusal<bool>> Access::allows_path(User user, const std::string& verb,
                                                const std::string& path) {
  return allows(user.set("nonResourceAttributes", Json::object({{"verb", verb}, {"path", path}})));
}

Task<http::OrRefusal<bool>> Access::allows(Json spec) {
  const auto status = co_await review(permissions_, std::move(spec));
  if (!status) co_return http::refuse(status.error());
  co_return (*status)[permissions_.approval].boolean();
}

Task<http::OrRefusal<Json>> Access::review(Reviewer& reviewer, Json spec) {
  const std::string key = sha256_hex(spec.dump());
  const Loop& loop = client_.loop();
  if (auto cached = reviewer.find(key, loop.now())) co_return *cached;
  const auto permit = co_await reviewer.in_flight.acquire();
  // Another caller may have had the same review done while this one waited.
  if (auto cached = reviewer.find(key, loop.now())) co_return *cached;
  const auto answer =
      co_await kube::review(client_, reviewer.group, reviewer.kind, std::move(spec));
  if (!answer) {
    // The cause names addresses and files, which are not for strangers.
    log::debug("{} failed: {}", reviewer.kind, answer.error().message);
    const std::optional<Reason> reason = answer.error().as<Reason>();
    const std::string outcome = reason ? fmt::format("is answered with {}", to_string(*reason))
                                       : "does not reach the API server";
    co_return http::refuse(http::kServiceUnavailable,
                           "it cannot be checked who may do this: the {} {}", reviewer.kind,
                           outcome);
  }
  reviewer.remember(key, *answer, loop.now());
  co_return *answer;
}

std::optional<Json> Access::Reviewer::find(const std::string& key, TimePoint now) const {
  const auto found = cache.find(key);
  if (found == cache.end() || now >= found->second.expires) return std::nullopt;
  return found->second.status;
}

void Access::Reviewer::remember(const std::string& key, const Json& status, TimePoint now) {
  if (cache.size() >= kMostCachedReviews) {
    cache.erase(std::min_element(cache.begin(), cache.end(), [](auto& a, auto& b) {
      return a.second.expires < b.second.expires;
    }));
  }
  const Duration lifetime = status[approval].boolean() ? kApprovalLifetime : kDenialLifetime;
  cache[key] = {status, now + lifetime};
}

}  // namespace minion::kube
