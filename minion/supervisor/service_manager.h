// Tells systemd how the minion is doing, by the sd_notify protocol. It does nothing elsewhere.
#pragma once

#include <string>
#include <string_view>

#include "common/base/log.h"
#include "common/base/loop.h"

namespace minion::supervisor {

class ServiceManager {
 public:
  // Takes systemd's variables out of the environment, so that no child answers for the minion.
  // While the loop turns, it keeps the watchdog fed.
  explicit ServiceManager(Loop& loop);

  void ready() { notify("READY=1"); }
  void reloading();
  void stopping() { notify("STOPPING=1"); }

 private:
  void feed_watchdog(Duration interval);
  void notify(std::string_view message);

  std::string address_;
  Fd socket_;
  log::ThrottledWarning warning_{"notifying systemd"};
  Timer watchdog_;
};

}  // namespace minion::supervisor
