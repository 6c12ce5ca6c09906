#include "minion/supervisor/report_channel.h"

#include <sys/socket.h>

#include <algorithm>
#include <array>
#include <cerrno>
#include <utility>

namespace minion::supervisor {

ReportSender::ReportSender(Loop& loop, Fd socket, Duration longest_interval,
                           std::function<std::string()> report)
    : socket_(std::move(socket)),
      longest_interval_(longest_interval),
      report_(std::move(report)),
      watch_(loop, socket_.get()),
      timer_(loop) {
  beat();
}

void ReportSender::beat() {
  timer_.at_next(interval_, [this] { beat(); });
  interval_ = std::min<Duration>(interval_ * 3 / 2, longest_interval_);
  // Nothing piles up while the supervisor is not reading.
  if (!unsent_.empty()) return;
  unsent_ = report_() + "\n";
  send_some();
}

void ReportSender::send_some() {
  const ssize_t sent =
      send(socket_.get(), unsent_.data(), unsent_.size(), MSG_DONTWAIT | MSG_NOSIGNAL);
  if (sent >= 0) {
    unsent_.erase(0, static_cast<std::size_t>(sent));
  } else if (errno != EAGAIN && errno != EINTR) {
    unsent_.clear();
  }
  watch_.on_writable(unsent_.empty() ? Callback() : [this] { send_some(); });
}

Result<contract::DaemonReport> EncodedReport::decode() const {
  if (too_long) return fail("its report is too large to show; please report this as a fault");
  auto report = Json::parse(line).and_then(contract::decode_daemon_report);
  if (report) return report;
  return fail("its report cannot be understood ({}); please report this as a fault",
              report.error().message);
}

ReportReceiver::ReportReceiver(Loop& loop, Fd socket, Handler handler)
    : socket_(std::move(socket)), handler_(std::move(handler)), watch_(loop, socket_.get()) {
  watch_.on_readable([this] { receive_some(); });
}

void ReportReceiver::receive_some() {
  std::array<char, 32 << 10> buffer;
  const ssize_t count = recv(socket_.get(), buffer.data(), buffer.size(), MSG_DONTWAIT);
  if (count < 0 && (errno == EAGAIN || errno == EINTR)) return;
  if (count <= 0) return watch_.on_readable(nullptr);

  std::string_view bytes(buffer.data(), static_cast<std::size_t>(count));
  for (auto end = bytes.find('\n'); end != std::string_view::npos; end = bytes.find('\n')) {
    take(bytes.substr(0, end));
    bytes.remove_prefix(end + 1);
    handler_(std::exchange(partial_, {}));
  }
  take(bytes);
}

void ReportReceiver::take(std::string_view piece) {
  partial_.too_long = partial_.too_long || partial_.line.size() + piece.size() > kLongestReport;
  if (partial_.too_long) {
    std::string().swap(partial_.line);
  } else {
    partial_.line += piece;
  }
}

}  // namespace minion::supervisor
