#include "common/mesos/recordio.h"

#include "common/base/strings.h"

namespace minion::mesos {

void RecordDecoder::feed(std::string_view bytes) {
  if (consumed_ > 0) buffer_ = buffer_.substr(std::exchange(consumed_, 0));
  buffer_ += bytes;
}

Result<std::optional<std::string>> RecordDecoder::next() {
  constexpr std::size_t kMostDigits = 20;
  const std::string_view rest = std::string_view(buffer_).substr(consumed_);
  const std::size_t digits = std::min(rest.find_first_not_of("0123456789"), rest.size());
  if (digits == rest.size() && digits <= kMostDigits) return std::nullopt;
  if (digits == 0 || digits > kMostDigits || rest[digits] != '\n') {
    return fail("expected the length of a record, not \"{}\"", printable(rest, 32));
  }
  const auto length = parse_integer(rest.substr(0, digits));
  if (!length || *length > longest_.count) {
    return fail("a record of {} bytes is over the limit of {}", rest.substr(0, digits), longest_);
  }
  const std::string_view record = rest.substr(digits + 1, static_cast<std::size_t>(*length));
  if (std::ssize(record) < *length) return std::nullopt;
  consumed_ += digits + 1 + record.size();
  return std::string(record);
}

Task<Result<Json>> EventStream::next() {
  for (;;) {
    const auto record = decoder_.next();
    if (!record) co_return fail(record.error());
    if (*record) co_return Json::parse(**record);
    const auto bytes = co_await stream_.read();
    if (!bytes) co_return fail(bytes.error());
    if (bytes->empty()) co_return fail("Mesos ended the stream");
    decoder_.feed(*bytes);
  }
}

}  // namespace minion::mesos
