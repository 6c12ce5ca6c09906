#include "common/http/exchange.h"

#include <sys/stat.h>
#include <unistd.h>

#include <boost/beast/http/status.hpp>

#include "common/base/within.h"

namespace minion::http {
namespace {

// A stalled download holds about this much here, and a few times as much in the kernel.
constexpr std::size_t kFilePiece = 16 << 10;

// `own` is the server's header lines. A handler's header that holds a line break is left out.
std::string format_reply_head(int status, std::string_view own, const Headers& headers) {
  const auto known = boost::beast::http::int_to_status(static_cast<unsigned>(status));
  const std::string reason(boost::beast::http::obsolete_reason(known));
  std::string head = fmt::format("HTTP/1.1 {} {}\r\n{}", status, reason, own);
  for (const auto& [name, value] : headers) {
    const std::string line = fmt::format("{}: {}", name, value);
    if (line.find_first_of("\r\n") == std::string::npos) head += line + "\r\n";
  }
  return head + "\r\n";
}

// Empty at the end of the file, or if it cannot be read.
std::string read_file_piece(const Fd& file, off_t offset) {
  std::string piece(kFilePiece, '\0');
  const ssize_t count = pread(file.get(), piece.data(), piece.size(), offset);
  piece.resize(static_cast<std::size_t>(std::max<ssize_t>(count, 0)));
  return piece;
}

}  // namespace

Reply to_reply(const Refusal& refusal) {
  return {refusal.status, refusal.message + "\n"};
}

Exchange::Exchange(Loop& loop, Socket& socket, ServerRequest request, std::string unread,
                   Setup setup)
    : loop_(loop),
      socket_(socket),
      request_(std::move(request)),
      unread_(std::move(unread)),
      setup_(std::move(setup)),
      deadline_(loop) {}

Task<Result<>> Exchange::reply(Reply whole) {
  struct stat file {};
  if (whole.file) fstat(whole.file->get(), &file);
  const std::string own =
      fmt::format("Content-Type: {}\r\nContent-Length: {}\r\nConnection: close\r\n",
                  whole.content_type, whole.file ? file.st_size : std::ssize(whole.body));
  std::string text = format_reply_head(whole.status, own, whole.headers);
  if (sends_body() && !whole.file) text += std::exchange(whole.body, {});
  for (off_t offset = 0; !text.empty(); offset += std::ssize(text)) {
    auto writing = write(std::exchange(text, {}));
    const auto sent = co_await within(loop_, setup_.write_stall, std::move(writing));
    if (!sent) co_return fail("the client has stopped reading");
    if (!*sent) co_return *sent;
    if (sends_body() && whole.file) text = read_file_piece(*whole.file, offset);
  }
  co_return Result<>();
}

Task<Result<>> Exchange::begin(std::string_view content_type) {
  const std::string own = fmt::format(
      "Content-Type: {}\r\nTransfer-Encoding: chunked\r\nConnection: close\r\n", content_type);
  return write(format_reply_head(kOk, own, {}));
}

Task<Result<>> Exchange::send(std::string_view piece) {
  // An empty chunk would end the body.
  if (piece.empty() || !sends_body()) return write("");
  return write(fmt::format("{:x}\r\n{}\r\n", piece.size(), piece));
}

Task<Result<>> Exchange::end() {
  return write(sends_body() ? "0\r\n\r\n" : "");
}

Task<Result<UpgradedConnection>> Exchange::upgrade(std::string protocol, Headers headers) {
  headers.emplace(headers.begin(), "Upgrade", std::move(protocol));
  std::string head = format_reply_head(kSwitchingProtocols, "Connection: Upgrade\r\n", headers);
  const auto sent = co_await write(std::move(head));
  if (!sent) co_return fail(sent.error());
  co_return UpgradedConnection{socket_, std::exchange(unread_, {})};
}

void Exchange::abort() {
  socket_.discard_unsent_on_close();
  socket_.abort();
  set_deadline(1s);
}

// Closing a socket that has unread input resets the connection, which can cost the client its
// reply.
Task<> Exchange::finish() {
  if (std::exchange(finished_, true)) co_return;
  set_deadline(setup_.linger);
  socket_.finish_writing();
  co_await socket_.discard_until_closed();
}

Task<Result<>> Exchange::write(std::string bytes) {
  setup_.on_progress();
  return socket_.write(std::move(bytes));
}

}  // namespace minion::http
