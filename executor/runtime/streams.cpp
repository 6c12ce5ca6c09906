#include "executor/runtime/streams.h"

namespace minion::executor {

Task<Result<std::string>> read_log_tail(Streams& streams, ContainerId id, bool tty, int lines,
                                        std::size_t bytes) {
  const LogQuery query{.tail = lines};
  const auto log = co_await streams.logs(id, query, tty);
  if (!log) co_return fail(log.error());
  for (std::string text;;) {
    const auto more = co_await (*log)->read();
    if (!more) co_return more;
    if (more->empty()) co_return text;
    text += *more;
    if (text.size() > bytes) text.erase(0, text.size() - bytes);
  }
}

}  // namespace minion::executor
