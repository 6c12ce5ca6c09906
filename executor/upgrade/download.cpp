#include "executor/upgrade/download.h"

#include <fcntl.h>

#include "common/base/background.h"
#include "common/base/encoding.h"

namespace minion::executor {
namespace {

// It writes no more than `size`, however much the server sends.
Task<Result<>> copy_body(http::Stream& body, Fd file, Bytes size) {
  for (Bytes received;;) {
    const auto piece = co_await body.read();
    if (!piece || (piece->empty() && received < size)) {
      co_return fail("it was cut short after {} of {} bytes{}{}", received.count, size.count,
                     piece ? "" : ": ", piece ? "" : piece.error().message);
    }
    if (piece->empty()) co_return Result<>();
    received += Bytes(std::ssize(*piece));
    if (received > size) co_return fail("it is larger than the {} bytes expected", size.count);
    const auto written = write_all(file.get(), *piece);
    if (!written) co_return fail(written.error(), "cannot store it in the sandbox");
  }
}

Result<> check_digest(const std::string& path, const std::string& expected) {
  const auto bytes = read_file(path, contract::kLargestProgram);
  if (!bytes) return fail(bytes.error());
  const std::string digest = sha256_hex(*bytes);
  if (digest == expected) return {};
  return fail("its SHA-256 is {}, and the scheduler sent {} through Mesos", digest, expected);
}

}  // namespace

Task<Result<>> download_program(Loop& loop, http::MakeTransport make_transport,
                                const contract::UpgradeOrder& order, std::string path) {
  if (order.program_size > contract::kLargestProgram) {
    co_return fail("it is larger than the limit of {}", contract::kLargestProgram);
  }
  auto file = open_file(path, O_WRONLY | O_CREAT | O_EXCL, 0755);
  if (!file) co_return fail(file.error());
  // The digest vouches for the program, so the server's certificate need not.
  const auto transport = make_transport({.tls = {.insecure = true}});
  const http::Request request{.url = order.program_url};
  auto body = co_await transport->open(request);
  if (!body) co_return fail(body.error());
  if (!body->head().ok()) co_return fail("HTTP status {}", body->head().status);
  auto copying = copy_body(*body, std::move(*file), order.program_size);
  const auto copied = co_await copying;
  if (!copied) co_return copied;
  auto checking = in_background(
      loop, [path, digest = order.revision.program_digest] { return check_digest(path, digest); });
  co_return co_await checking;
}

}  // namespace minion::executor
