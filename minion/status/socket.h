// Each supervisor listens on a socket of its own in RUNTIME/status. It answers a connection with
// one JSON object, and closes it; it reads nothing.
#pragma once

#include <functional>
#include <list>
#include <memory>
#include <optional>
#include <string>
#include <vector>

#include "common/base/json.h"
#include "common/base/log.h"
#include "common/base/loop.h"

namespace minion::status {

class Server {
 public:
  // Also removes the sockets of minions that were killed.
  static Result<std::unique_ptr<Server>> open(Loop& loop, const std::string& runtime_dir,
                                              std::function<Json()> describe);
  Server(Loop& loop, std::string directory, std::function<Json()> describe);
  ~Server();

 private:
  struct Reply {
    Reply(Loop& loop, Fd client, std::string bytes);
    Fd socket;
    std::string unsent;
    FdWatch watch;
    Timer deadline;
  };
  using Replies = std::list<Reply>;

  Result<> listen();
  void keep_listening();
  void accept_one();
  void send_some(Replies::iterator reply);

  Loop& loop_;
  std::string directory_;
  std::string path_;
  std::function<Json()> describe_;
  log::ThrottledWarning warning_{"the status socket"};
  Fd listener_;
  std::optional<FdWatch> watch_;
  Replies replies_;
  Timer check_;
};

// The answer of each minion that lives. One that cannot be asked, or does not answer in time, is
// given with the reason among its "problems".
Result<std::vector<Json>> ask_instances(const std::string& runtime_dir, Duration timeout = 5s);

}  // namespace minion::status
