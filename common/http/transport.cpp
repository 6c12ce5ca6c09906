#include "common/http/transport.h"

#include "common/base/strings.h"

namespace minion::http {

Task<Result<std::string>> Stream::read_line(Bytes longest) {
  for (std::size_t searched = lines_read_;;) {
    if (const auto end = lines_.find('\n', searched); end != std::string::npos) {
      const std::string_view line =
          trim(std::string_view(lines_).substr(0, end).substr(lines_read_));
      searched = lines_read_ = end + 1;
      if (line.empty()) continue;
      co_return std::string(line);
    }
    lines_ = lines_.substr(std::exchange(lines_read_, 0));
    // An idle watch would otherwise hold the memory of its largest event.
    if (lines_.empty()) lines_.shrink_to_fit();
    if (std::ssize(lines_) > longest.count) co_return fail("a line is longer than {}", longest);
    searched = lines_.size();
    auto bytes = co_await read();
    if (!bytes) co_return bytes;
    if (bytes->empty()) co_return std::string(trim(std::exchange(lines_, {})));
    lines_ += *bytes;
  }
}

Task<Result<Response>> Stream::read_rest(Bytes longest) {
  Response response = head();
  for (;;) {
    const auto bytes = co_await read();
    if (!bytes) co_return fail(bytes.error());
    if (bytes->empty()) co_return response;
    response.body += *bytes;
    if (std::ssize(response.body) > longest.count) {
      co_return fail("the answer is larger than {}", longest);
    }
  }
}

Task<Result<Response>> Transport::send(Request request) {
  const Bytes longest = request.max_body;
  auto stream = co_await open(std::move(request));
  if (!stream) co_return fail(stream.error());
  co_return co_await stream->read_rest(longest);
}

}  // namespace minion::http
