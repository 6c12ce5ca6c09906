// RecordIO, the framing of Mesos's event streams: a decimal length, a newline, that many bytes.
#pragma once

#include <optional>
#include <string>
#include <string_view>

#include "common/base/json.h"
#include "common/base/units.h"
#include "common/http/client.h"

namespace minion::mesos {

// Bytes in, records out. Once it has failed it stays failed.
class RecordDecoder {
 public:
  explicit RecordDecoder(Bytes longest_record) : longest_(longest_record) {}

  void feed(std::string_view bytes);

  // The next whole record, or nothing until more bytes have been fed.
  Result<std::optional<std::string>> next();

 private:
  Bytes longest_;
  std::string buffer_;
  std::size_t consumed_ = 0;
};

// The JSON records of a subscription. Its end is a failure too, since none is meant to end.
class EventStream {
 public:
  EventStream(http::Stream stream, Bytes longest_event)
      : stream_(std::move(stream)), decoder_(longest_event) {}

  Task<Result<Json>> next();

 private:
  http::Stream stream_;
  RecordDecoder decoder_;
};

}  // namespace minion::mesos
