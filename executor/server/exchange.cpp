#include "executor/server/exchange.h"

#include "common/base/json.h"

namespace minion::executor::server {
namespace {

// The command of an exec is in the request's first line.
constexpr Bytes kLongestHead = kibibytes(64);

Task<> notify_after(Task<> task, Wakeup& ended) {
  co_await task;
  ended.notify();
}

}  // namespace

Exchange::Exchange(Loop& loop, http::Socket& socket, int descriptor, Callback on_overdue)
    : socket_(socket),
      descriptor_(descriptor),
      on_overdue_(std::move(on_overdue)),
      deadline_(loop) {}

void Exchange::cut_off() {
  // The kernel would otherwise keep unsent bytes for minutes after the close.
  const linger at_once{.l_onoff = 1, .l_linger = 0};
  setsockopt(descriptor_, SOL_SOCKET, SO_LINGER, &at_once, sizeof at_once);
  socket_.abort();
  allow(1s);
}

Task<Result<http::ServerRequest>> Exchange::read_request() {
  const auto head = co_await socket_.read_head(kLongestHead, unread_);
  if (!head) co_return fail(head.error());
  auto request = http::parse_request_head(*head);
  wants_upgrade_ = request && !http::find_header(request->headers, "Upgrade").empty();
  co_return request;
}

Task<Result<>> Exchange::write_head(int status, std::string_view rest) {
  answered_ = true;
  return socket_.write(
      fmt::format("HTTP/1.1 {} {}\r\n{}", status, http::reason_phrase(status), rest));
}

Task<Result<>> Exchange::reply(int status, std::string_view body, std::string_view type) {
  return write_head(status, fmt::format("Content-Type: {}\r\nX-Content-Type-Options: nosniff\r\n"
                                        "Content-Length: {}\r\nConnection: close\r\n\r\n{}",
                                        type, body.size(), body));
}

// The API server shows a refused log as it is, but tries to read a refused upgrade as YAML. Text
// with a colon in it would then reach the user as "unknown error".
Task<Result<>> Exchange::refuse(const Error& refusal) {
  if (!wants_upgrade_) return reply(http::status_of(refusal), refusal.message);
  const Json status = Json::object({{"kind", "Status"},
                                    {"apiVersion", "v1"},
                                    {"status", "Failure"},
                                    {"message", refusal.message},
                                    {"code", http::status_of(refusal)}});
  return reply(http::status_of(refusal), status.dump(), "application/json");
}

Task<Result<>> Exchange::begin(std::string_view content_type) {
  return write_head(
      200,
      fmt::format("Content-Type: {}\r\nTransfer-Encoding: chunked\r\nConnection: close\r\n\r\n",
                  content_type));
}

Task<Result<>> Exchange::send(std::string_view piece) {
  return socket_.write(piece.empty() ? "" : fmt::format("{:x}\r\n{}\r\n", piece.size(), piece));
}

Task<Result<>> Exchange::end() {
  return socket_.write("0\r\n\r\n");
}

Task<Result<>> Exchange::upgrade_to_spdy(std::string_view protocol) {
  return write_head(
      101, fmt::format(
               "Connection: Upgrade\r\nUpgrade: SPDY/3.1\r\nX-Stream-Protocol-Version: {}\r\n\r\n",
               protocol));
}

Task<> race(Loop& loop, Task<> first, Task<> second) {
  Wakeup ended;
  const Job one(loop, notify_after(std::move(first), ended));
  const Job other(loop, notify_after(std::move(second), ended));
  co_await ended.wait();
}

}  // namespace minion::executor::server
