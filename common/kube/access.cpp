#include "common/kube/access.h"

#include <algorithm>

#include "common/base/encoding.h"
#include "common/base/strings.h"

namespace minion::kube {
namespace {

constexpr Duration kApprovalLifetime = 1min;
constexpr Duration kDenialLifetime = 5s;
constexpr std::size_t kMostVerdicts = 256;
constexpr int kMostOpenQuestions = 4;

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

class OpenQuestion {
 public:
  explicit OpenQuestion(int& count) : count_(count) { ++count_; }
  OpenQuestion(const OpenQuestion&) = delete;
  ~OpenQuestion() { --count_; }

 private:
  int& count_;
};

}  // namespace

Task<Result<User>> Access::authenticate(Result<http::Subject> certified,
                                        const http::Headers& headers) {
  if (certified) co_return user_of_certificate(*certified);
  const std::string token = bearer_token(headers);
  if (token.empty()) co_return http::refusal(401, "Unauthorized: " + certified.error().message);

  Json spec;
  spec.set("token", token);
  const auto status = co_await review(tokens_, std::move(spec));
  if (!status) co_return status;
  if ((*status)[tokens_.approval].boolean()) co_return user_of_token((*status)["user"]);
  co_return http::refusal(401, "Unauthorized: the API server does not accept the token");
}

Task<Result<bool>> Access::allows_resource(User user, Json attributes) {
  return allows(user.set("resourceAttributes", std::move(attributes)));
}

Task<Result<bool>> Access::allows_path(User user, const std::string& verb,
                                       const std::string& path) {
  return allows(user.set("nonResourceAttributes", Json::object({{"verb", verb}, {"path", path}})));
}

Task<Result<bool>> Access::allows(Json spec) {
  const auto status = co_await review(permissions_, std::move(spec));
  if (!status) co_return fail(status.error());
  co_return (*status)[permissions_.approval].boolean();
}

Task<Result<Json>> Access::review(Reviewer& reviewer, Json spec) {
  const std::string key = sha256_hex(spec.dump());
  for (;;) {
    const auto known = reviewer.verdicts.find(key);
    if (known != reviewer.verdicts.end() && Clock::now() < known->second.expires) {
      co_return known->second.status;
    }
    if (reviewer.open_questions < kMostOpenQuestions) break;
    co_await sleep(client_.loop(), 50ms);
  }
  const OpenQuestion open(reviewer.open_questions);
  Json question;
  question.set("apiVersion", reviewer.group)
      .set("kind", reviewer.kind)
      .set("spec", std::move(spec));
  const std::string path = fmt::format("/apis/{}/{}s", reviewer.group, to_lower(reviewer.kind));
  const auto answer = co_await client_.create(path, question);
  if (!answer) {
    // The cause names addresses and files, which are not for strangers.
    log::debug("{} failed: {}", reviewer.kind, answer.error().message);
    co_return http::refusal(
        503, fmt::format("it cannot be checked who may do this: the {} {}", reviewer.kind,
                         answer.error().as<Reason>() ? "is refused by the API server"
                                                     : "does not reach the API server"));
  }
  const Json status = (*answer)["status"];
  reviewer.remember(key, status);
  co_return status;
}

void Access::Reviewer::remember(const std::string& key, const Json& status) {
  if (verdicts.size() >= kMostVerdicts) {
    verdicts.erase(std::min_element(verdicts.begin(), verdicts.end(), [](auto& a, auto& b) {
      return a.second.expires < b.second.expires;
    }));
  }
  const Duration lifetime = status[approval].boolean() ? kApprovalLifetime : kDenialLifetime;
  verdicts[key] = {status, Clock::now() + lifetime};
}

}  // namespace minion::kube
