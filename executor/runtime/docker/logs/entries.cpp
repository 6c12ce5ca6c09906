#include "executor/runtime/docker/logs/entries.h"

#include <endian.h>

#include <cstring>
#include <protozero/pbf_reader.hpp>

#include "common/base/json.h"

namespace minion::executor::docker {
namespace {

using protozero::pbf_wire_type;
using protozero::tag_and_type;

// The fields of LogEntry and PartialLogEntryMetadata, in Docker's entry.proto.
constexpr auto kSourceField = tag_and_type(1, pbf_wire_type::length_delimited);
constexpr auto kTimeField = tag_and_type(2, pbf_wire_type::varint);
constexpr auto kLineField = tag_and_type(3, pbf_wire_type::length_delimited);
constexpr auto kPartField = tag_and_type(5, pbf_wire_type::length_delimited);
constexpr protozero::pbf_tag_type kIsLastPartField = 1;

constexpr std::size_t kEntryLengthSize = 4;

std::size_t entry_length_at(std::string_view bytes, std::size_t offset) {
  std::uint32_t length = 0;
  std::memcpy(&length, bytes.data() + offset, sizeof length);
  return be32toh(length);
}

std::string_view view_of(protozero::data_view view) {
  return {view.data(), view.size()};
}

bool is_last_part(protozero::pbf_reader part) {
  return part.next(kIsLastPartField, pbf_wire_type::varint) && part.get_uint64() != 0;
}

std::optional<LogEntry> parse_local_entry(std::string_view message) {
  LogEntry entry;
  std::string_view source;
  try {
    for (protozero::pbf_reader field(message.data(), message.size()); field.next();) {
      switch (field.tag_and_type()) {
        case kSourceField: source = view_of(field.get_view()); break;
        case kTimeField: entry.time = WallTime(Duration(field.get_int64())); break;
        case kLineField: entry.text = view_of(field.get_view()); break;
        case kPartField: entry.is_partial = !is_last_part(field.get_message()); break;
        default: field.skip();
      }
    }
  } catch (const protozero::exception&) {
    return std::nullopt;
  }
  entry.is_stderr = source == "stderr";
  const bool sound = (entry.is_stderr || source == "stdout") && entry.time > WallTime() &&
                     entry.text.find('\n') == std::string_view::npos;
  return sound ? std::optional(entry) : std::nullopt;
}

}  // namespace

std::optional<LogEntry> EntryDecoder::next() {
  while (consumed_ < bytes_.size()) {
    const std::string_view rest = bytes_.substr(consumed_);
    const Step step = driver_ == LogDriver::kLocal ? decode_local(rest) : decode_json(rest);
    if (step.length == 0 && !has_ended_) break;
    consumed_ += std::max<std::size_t>(step.length, 1);
    if (step.entry) return step.entry;
  }
  return std::nullopt;
}

EntryDecoder::Step EntryDecoder::decode_local(std::string_view bytes) {
  if (bytes.size() < kEntryLengthSize) return {};
  const std::size_t length = entry_length_at(bytes, 0);
  const std::size_t whole = length + 2 * kEntryLengthSize;
  if (whole > kLongestDockerEntry) return {1};
  if (whole > bytes.size()) return {};
  if (entry_length_at(bytes, kEntryLengthSize + length) != length) return {1};
  const auto entry = parse_local_entry(bytes.substr(kEntryLengthSize, length));
  return {entry ? whole : 1, entry};
}

EntryDecoder::Step EntryDecoder::decode_json(std::string_view bytes) {
  const std::size_t end = bytes.find('\n');
  if (end == std::string_view::npos) {
    return {has_ended_ || bytes.size() >= kLongestDockerEntry ? bytes.size() : 0};
  }
  const auto json = Json::parse(bytes.substr(0, end));
  const auto time = json ? parse_time((*json)["time"].text()) : std::nullopt;
  if (!time) return {end + 1};
  json_text_ = (*json)["log"].string();
  const std::size_t newline = json_text_.find('\n');
  return {end + 1, LogEntry{.time = *time,
                            .is_stderr = (*json)["stream"].text() == "stderr",
                            .is_partial = newline == std::string::npos,
                            .text = std::string_view(json_text_).substr(0, newline)}};
}

}  // namespace minion::executor::docker
