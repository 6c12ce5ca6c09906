#include "common/base/text.h"

#include <algorithm>
#include <iterator>

#include <boost/locale/utf.hpp>

namespace minion {
namespace {

namespace utf = boost::locale::utf;

template <class Unit>
Result<std::string> recode(std::basic_string_view<Unit> units, std::string_view encoding) {
  constexpr utf::code_point kByteOrderMark = 0xFEFF;
  constexpr utf::code_point kDosEndOfFile = 0x1A;
  std::string text;
  text.reserve(units.size());
  const auto line = [&] { return std::count(text.begin(), text.end(), '\n') + 1; };
  for (auto at = units.begin(); at != units.end();) {
    const utf::code_point point = utf::utf_traits<Unit>::decode(at, units.end());
    if (point == utf::illegal || point == utf::incomplete) {
      return fail("line {}: the text is not valid {}; save the file as UTF-8", line(), encoding);
    }
    if (point == 0) return fail("line {}: a NUL byte; this is not a text file", line());
    // Files that were joined with cat have a mark at the start of each part.
    if (point == kByteOrderMark && (text.empty() || text.back() == '\n')) continue;
    if (point == kDosEndOfFile && at == units.end()) break;
    if (point == '\r' && at != units.end() && *at == '\n') continue;
    utf::utf_traits<char>::encode(point == '\r' ? '\n' : point, std::back_inserter(text));
  }
  return text;
}

template <class Unit>
Result<std::string> recode_wide(std::string_view bytes, bool big_endian) {
  const std::string encoding = fmt::format("UTF-{}", sizeof(Unit) * 8);
  if (bytes.size() % sizeof(Unit) != 0) {
    return fail("line 1: the file begins as {} does, but is binary or cut short", encoding);
  }
  std::basic_string<Unit> units(bytes.size() / sizeof(Unit), 0);
  for (std::size_t at = 0; at < bytes.size(); ++at) {
    const std::size_t place = big_endian ? sizeof(Unit) - 1 - at % sizeof(Unit) : at % sizeof(Unit);
    units[at / sizeof(Unit)] |= Unit{static_cast<unsigned char>(bytes[at])} << (8 * place);
  }
  return recode<Unit>(units, encoding);
}

}  // namespace

Result<std::string> decode_text(std::string_view bytes) {
  // Without a mark, the zeros round the first character tell the encoding, as in YAML's standard.
  const auto zero = [&](std::size_t at) { return at < bytes.size() && bytes[at] == '\0'; };
  if (zero(0) && zero(1)) return recode_wide<char32_t>(bytes, true);
  if ((zero(1) || bytes.starts_with("\xFF\xFE")) && zero(2) && zero(3)) {
    return recode_wide<char32_t>(bytes, false);
  }
  if (zero(0) || bytes.starts_with("\xFE\xFF")) return recode_wide<char16_t>(bytes, true);
  if (zero(1) || bytes.starts_with("\xFF\xFE")) return recode_wide<char16_t>(bytes, false);
  return recode(bytes, "UTF-8");
}

}  // namespace minion
