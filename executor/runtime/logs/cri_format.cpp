#include "executor/runtime/logs/cri_format.h"

#include <charconv>

#include "executor/runtime/take_until.h"

namespace minion::executor {
namespace {

constexpr std::string_view kZoneAfterCarriageReturn = "+00:00";

}  // namespace

void CriEncoder::append(const LogEntry& entry, std::string& lines) {
  const auto second = std::chrono::floor<std::chrono::seconds>(entry.time);
  if (std::exchange(second_, second) != second) {
    second_text_ = format_time(second);
    second_text_.pop_back();
  }
  // The extra second keeps the leading zeros, and the point takes its place.
  std::array<char, 10> fraction{};
  std::to_chars(fraction.begin(), fraction.end(), Duration(entry.time - second + 1s).count());
  fraction.front() = '.';

  const bool drops_return = !entry.is_partial && entry.text.ends_with('\r');
  lines.append(second_text_).append(fraction.data(), fraction.size());
  lines += drops_return ? kZoneAfterCarriageReturn : "Z";
  lines += entry.is_stderr ? " stderr " : " stdout ";
  lines += entry.is_partial ? "P " : "F ";
  lines += entry.text.substr(0, entry.text.size() - (drops_return ? 1 : 0));
  lines += '\n';
}

std::string CriDecoder::add(std::string_view lines) {
  std::string output;
  while (!lines.empty()) add_entry(take_until(lines, '\n'), output);
  return output;
}

void CriDecoder::add_entry(std::string_view line, std::string& output) {
  const std::string_view time_text = take_until(line, ' ');
  const std::string_view stream = take_until(line, ' ');
  const std::string_view tag = take_until(line, ' ');
  const std::optional<WallTime> time = parse_time(time_text);
  if (!time || (stream != "stdout" && stream != "stderr") || (tag != "F" && tag != "P")) return;

  Place& place = places_.at(stream == "stderr" ? 1 : 0);
  if (place == Place::kLineStart) {
    const bool shown = ++lines_begun_ > skipped_ && (!query_.since || *time >= *query_.since);
    place = shown ? Place::kInShownLine : Place::kInHiddenLine;
    if (shown && query_.timestamps) output += format_time(*time, 9) + " ";
  }
  if (place == Place::kInShownLine) {
    output += line;
    if (tag == "F") output += time_text.ends_with(kZoneAfterCarriageReturn) ? "\r\n" : "\n";
  }
  if (tag == "F") place = Place::kLineStart;
}

}  // namespace minion::executor
