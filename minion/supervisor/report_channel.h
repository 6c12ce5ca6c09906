// The socket pair between the supervisor and a child. Once a second the child's loop sends its
// report, as one line of JSON, and that is also its heartbeat. Both ends are the same
// binary, unless the child is a supervisor on trial.
#pragma once

#include <functional>
#include <string>

#include "common/base/files.h"
#include "common/base/loop.h"
#include "common/contract/report.h"

namespace minion::supervisor {

// A child finds its end at this descriptor, when this variable is set.
constexpr int kReportDescriptor = 3;
constexpr const char* kSupervisorPidVariable = "MINION_SUPERVISOR_PID";

constexpr std::size_t kLongestReport = 4 << 20;

// The child's end.
class ReportSender {
 public:
  // `report` gives JSON. This sends the first report at once, and the next few early, since a new
  // child changes quickly.
  ReportSender(Loop& loop, Fd socket, Duration longest_interval,
               std::function<std::string()> report);

 private:
  void beat();
  void send_some();

  Fd socket_;
  Duration longest_interval_;
  std::function<std::string()> report_;
  std::string unsent_;
  Duration interval_ = 20ms;
  FdWatch watch_;
  Timer timer_;
};

// A report as it came. The supervisor decodes one only when someone asks, and not every second.
struct EncodedReport {
  std::string line;
  bool too_long = false;  // If so, `line` is empty.

  Result<contract::DaemonReport> decode() const;
};

// The supervisor's end.
class ReportReceiver {
 public:
  using Handler = std::function<void(EncodedReport report)>;
  ReportReceiver(Loop& loop, Fd socket, Handler handler);

 private:
  void receive_some();
  void take(std::string_view piece);

  Fd socket_;
  Handler handler_;
  EncodedReport partial_;
  FdWatch watch_;
};

}  // namespace minion::supervisor
