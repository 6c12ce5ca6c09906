#include "executor/inputs/api_reader.h"

namespace minion::executor {

// The API server decides from caches, which may learn of a pod's binding later than this node does.
Task<Result<Json>> ApiReader::ask(std::string path, const Json* request) {
  for (Duration pause = 100ms;; pause *= 2) {
    auto answer = co_await ask_once(path, request);
    const int refusal = answer ? 0 : answer.error().http_status;
    const bool early = refusal == 403 || (refusal == 404 && request != nullptr);
    if (!early || pause > 2s) co_return answer;
    co_await sleep(client_.loop(), pause);
  }
}

Task<Result<Json>> ApiReader::ask_once(const std::string& path, const Json* request) {
  Semaphore::Ticket ticket(calls_);
  co_await ticket.admission();
  if (client_.connection().active()) co_return fail("{}", client_.connection().problem());
  auto asking = request != nullptr ? client_.create(path, *request) : client_.get(path);
  co_return co_await asking;
}

}  // namespace minion::executor
