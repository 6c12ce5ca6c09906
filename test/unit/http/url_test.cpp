#include "common/http/url.h"

#include "support/results.h"

namespace minion::http {
namespace {

TEST(ParseUrl, KeepsThePathAsItIsWritten) {
  const Url url = parse_url("HTTPS://[::1]/a/../b%2Fc?d=%20#e").value();
  EXPECT_EQ(url.str(), "https://[::1]:443/a/../b%2Fc?d=%20");
  for (const char* bad : {"", "api", "ftp://api", "http://", "http://api:port", "http://a b"}) {
    EXPECT_FALSE(parse_url(bad)) << bad;
  }
}

TEST(ParseBaseUrl, AddsASchemeAndNoPort) {
  EXPECT_EQ(parse_base_url("api"), "https://api");
  EXPECT_EQ(parse_base_url("[::1]:6443"), "https://[::1]:6443");
  EXPECT_EQ(parse_base_url("https://api:443/"), "https://api:443");
  EXPECT_EQ(parse_base_url("HTTP://api/Prefix//"), "http://api/Prefix");
  for (const char* bad : {"", "/path", "https:///path", "ftp://api", "api:65536"}) {
    EXPECT_FALSE(parse_base_url(bad)) << bad;
  }
}

TEST(ParseHostPort, TakesNothingButAHostAndAPort) {
  EXPECT_EQ(parse_host_port("my_host")->host, "my_host");
  EXPECT_EQ(parse_host_port("one")->port, std::nullopt);
  EXPECT_EQ(parse_host_port("10.0.0.5:80")->port, 80);
  EXPECT_EQ(parse_host_port("[fd00::1]:5051")->host, "fd00::1");
  for (const char* bad :
       {"", ":80", "one:", "one:x", "one:65536", "one/", "one?a", "me@one", "fd00::1"}) {
    EXPECT_FALSE(parse_host_port(bad)) << bad;
  }
}

TEST(Unescape, UndoesEscapeForEveryByteAndRefusesABrokenEscape) {
  std::string bytes;
  for (int byte = 0; byte < 256; ++byte) bytes += static_cast<char>(byte);
  EXPECT_EQ(unescape(escape(bytes)), bytes);
  EXPECT_EQ(unescape("%2541+"), "%41+");
  for (const char* bad : {"%", "%4", "%4g", "%%41", "%41%"}) EXPECT_FALSE(unescape(bad)) << bad;
}

}  // namespace
}  // namespace minion::http
