#include "common/base/text.h"

#include <algorithm>
#include <array>

#include <boost/locale/utf.hpp>
#include <rapidjson/encodedstream.h>
#include <rapidjson/memorystream.h>
#include <rapidjson/stringbuffer.h>

namespace minion {
namespace {

// Takes out what editors and shells add to the text itself.
std::string normalise_lines(std::string_view raw) {
  constexpr std::string_view kByteOrderMark = "\uFEFF";
  constexpr char kDosEndOfFile = '\x1A';
  if (raw.ends_with(kDosEndOfFile)) raw.remove_suffix(1);
  std::string text;
  text.reserve(raw.size());
  while (!raw.empty()) {
    // Files that were joined with cat have a mark at the start of each part.
    while (raw.starts_with(kByteOrderMark)) raw.remove_prefix(kByteOrderMark.size());
    const std::string_view line = raw.substr(0, raw.find_first_of("\r\n"));
    text += line;
    raw.remove_prefix(line.size());
    if (raw.empty()) break;
    text += '\n';
    raw.remove_prefix(raw.starts_with("\r\n") ? 2 : 1);
  }
  return text;
}

}  // namespace

// RapidJSON's stream is used because it reads all three encodings, with a byte order mark or
// without. libyaml needs the mark and has no UTF-32, and iconv cannot be linked statically.
Result<std::string> decode_text(std::string_view bytes) {
  // The stream reads one code unit ahead, and would show its end as a NUL. So it is given more to
  // read, and its position tells when the text has ended.
  const std::string padded = std::string(bytes) + "\xFF\xFF\xFF\xFF";
  rapidjson::MemoryStream memory(padded.data(), padded.size());
  rapidjson::AutoUTFInputStream<unsigned, rapidjson::MemoryStream> input(memory);
  rapidjson::StringBuffer utf8;
  using ToUtf8 = rapidjson::Transcoder<rapidjson::AutoUTF<unsigned>, rapidjson::UTF8<>>;

  bool valid = true;
  while (valid && input.Tell() <= bytes.size() && input.Peek() != 0) {
    valid = ToUtf8::Transcode(input, utf8);
  }
  std::string text = normalise_lines({utf8.GetString(), utf8.GetSize()});
  const auto line = std::ranges::count(text, '\n') + 1;
  if (valid && input.Tell() <= bytes.size()) {
    return fail("line {}: a NUL byte; this is not a text file", line);
  }
  constexpr std::array<std::size_t, 5> kUnitSizes = {1, 2, 2, 4, 4};  // By rapidjson::UTFType.
  if (!valid || bytes.size() % kUnitSizes.at(input.GetType()) != 0) {
    return fail("line {}: the text is not valid UTF-8, UTF-16 or UTF-32; save the file as UTF-8",
                line);
  }
  return text;
}

std::size_t utf8_character_size(std::string_view text) {
  namespace utf = boost::locale::utf;
  const char* end = text.data();
  const utf::code_point point = utf::utf_traits<char>::decode(end, text.data() + text.size());
  const bool valid = point != utf::illegal && point != utf::incomplete;
  return valid ? static_cast<std::size_t>(end - text.data()) : 0;
}

}  // namespace minion
