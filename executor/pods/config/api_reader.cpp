#include "executor/pods/config/api_reader.h"

#include "common/kube/meta.h"

namespace minion::executor {
namespace {

constexpr std::size_t kLongestObjectName = 253;
constexpr Duration kProbeTimeout = 1s;
constexpr Duration kBetweenProbes = 5s;

}  // namespace

bool can_name_an_object(std::string_view name) {
  return !name.empty() && name.size() <= kLongestObjectName && name != "." && name != ".." &&
         name.find_first_of("/%") == std::string_view::npos;
}

Task<Result<Json>> ApiReader::get(std::string resource, std::string ns, std::string name) {
  if (!can_name_an_object(name)) {
    co_return fail(
        Error{.message = "no object can have that name", .code = code_of(kube::Reason::kNotFound)});
  }
  co_return co_await ask(kube::object_path("api/v1", resource, ns, name));
}

// A refusal is tried again, since the API server authorizes from caches, which may learn of a pod's
// binding later than this node does.
Task<Result<Json>> ApiReader::ask(std::string path, const Json* request) {
  for (Duration pause = 100ms;; pause *= 2) {
    auto answer = co_await ask_once(path, request);
    const auto refusal = answer ? std::nullopt : answer.error().as<kube::Reason>();
    const bool early = refusal == kube::Reason::kForbidden ||
                       (refusal == kube::Reason::kNotFound && request != nullptr);
    if (!early || pause > 2s) co_return answer;
    co_await sleep(client_.loop(), pause);
  }
}

Task<Result<Json>> ApiReader::ask_once(const std::string& path, const Json* request) {
  const auto permit = co_await calls_.acquire();
  const bool away = co_await server_is_away();
  if (away) co_return fail("{}", client_.connection().problem());
  auto asking = request != nullptr ? client_.create(path, *request) : client_.get(path);
  co_return co_await asking;
}

// The client reports any call's failure, which may be a stray one or that call's own fault. So this
// asks for /version, which no pod can make fail.
Task<bool> ApiReader::server_is_away() {
  const log::ThrottledWarning& connection = client_.connection();
  if (connection.active() && !probe_.running()) {
    probe_began_ = client_.loop().now();
    probe_ = Job(client_.loop(), probe_until_answered());
  }
  while (connection.active() && probe_.running()) {
    if (client_.loop().now() >= probe_began_ + kProbeTimeout) co_return true;
    co_await sleep(client_.loop(), 10ms);
  }
  probe_.cancel();
  co_return false;
}

Task<> ApiReader::probe_until_answered() {
  while (client_.connection().active()) {
    const auto answer = co_await client_.get("/version");
    if (answer || !kube::is_connection_failure(answer.error())) break;
    co_await sleep(client_.loop(), kBetweenProbes);
  }
}

}  // namespace minion::executor
