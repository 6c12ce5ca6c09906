#include "executor/volumes/csi/client.h"

#include <fcntl.h>
#include <sys/un.h>

#include "common/base/strings.h"
#include "common/base/within.h"

namespace minion::executor::csi {
namespace {

constexpr Bytes kLongestAnswer = kibibytes(64);
constexpr std::size_t kLongestDriverError = 768;  // An event's message may have 1 KiB.

Failure fail_call(int code, std::string_view description) {
  const auto known =
      code > grpc::kOk && code <= grpc::kUnavailable ? grpc::Code{code} : grpc::kUnknown;
  return fail(
      Error{fmt::format("rpc error: code = {} desc = {}", grpc::code_name(code), description),
            code_of(known)});
}

// It connects through a descriptor, since the path may be too long for a socket's address.
Result<Fd> connect_to_plugin(const std::string& path) {
  const auto file = open_file(path, O_PATH);
  if (!file) return fail(file.error());
  Fd connection(::socket(AF_UNIX, SOCK_STREAM | SOCK_CLOEXEC | SOCK_NONBLOCK, 0));
  sockaddr_un address{.sun_family = AF_UNIX};
  fmt::format_to(address.sun_path, "/proc/self/fd/{}", file->get());
  if (::connect(connection.get(), reinterpret_cast<sockaddr*>(&address), sizeof(address)) != 0) {
    return fail_errno("cannot connect to {}", path);
  }
  return connection;
}

}  // namespace

Task<Result<std::string>> call(Loop& loop, std::string socket, Request request, Duration timeout) {
  Result<Fd> connection = connect_to_plugin(socket);
  if (!connection) co_return fail(connection.error());
  http::Socket stream(loop, std::move(*connection));
  grpc::Request sent{.authority = "localhost",
                     .method = request.method,
                     .user_agent = "minion",
                     .message = std::move(request.message),
                     .longest_reply = kLongestAnswer};
  auto calling = within(loop, timeout, grpc::call(stream, std::move(sent)));
  const auto ended = co_await calling;
  if (!ended) {
    co_return fail_call(grpc::kDeadlineExceeded,
                        fmt::format("{} was not answered within {}", base_name(request.method),
                                    format_duration(timeout)));
  }
  const Result<grpc::Reply>& reply = *ended;
  if (!reply) co_return fail_call(grpc::kUnavailable, printable(reply.error().message));
  if (reply->code == grpc::kOk) co_return reply->message;
  co_return fail_call(reply->code,
                      printable(without_secrets(reply->description, request), kLongestDriverError));
}

bool leaves_outcome_open(const Error& error) {
  return error.is(grpc::kCanceled) || error.is(grpc::kDeadlineExceeded) ||
         error.is(grpc::kResourceExhausted) || error.is(grpc::kAborted) ||
         error.is(grpc::kUnavailable);
}

}  // namespace minion::executor::csi
