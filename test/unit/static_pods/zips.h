// Archives written by hand, so that a test can put in them what no archiver would.
#pragma once

#include <sys/stat.h>

#include <cstdint>
#include <string>
#include <string_view>
#include <vector>

namespace minion::static_pods {

struct ZipEntry {
  std::string name;
  std::string content;
  std::uint32_t mode = S_IFREG | 0644;
  std::uint32_t flags = 0;
  std::uint32_t method = 0;  // The content is stored as it is, whatever this claims.
};

inline std::string little_endian(std::uint64_t value, int size) {
  std::string bytes;
  for (int at = 0; at < size; ++at) bytes += static_cast<char>(value >> (8 * at));
  return bytes;
}

inline std::string checksum_of(std::string_view bytes) {
  std::uint32_t crc = ~0U;
  for (const char byte : bytes) {
    crc ^= static_cast<unsigned char>(byte);
    for (int bit = 0; bit < 8; ++bit) crc = (crc >> 1) ^ ((crc & 1) * 0xEDB88320);
  }
  return little_endian(~crc, 4);
}

inline std::string zip_of(const std::vector<ZipEntry>& entries) {
  constexpr int kVersion = 20;
  constexpr int kMadeOnUnix = 3 << 8;
  std::string body;
  std::string directory;
  for (const ZipEntry& entry : entries) {
    const std::string size = little_endian(entry.content.size(), 4);
    const std::string header = little_endian(kVersion, 2) + little_endian(entry.flags, 2) +
                               little_endian(entry.method, 2) + little_endian(0, 4) +
                               checksum_of(entry.content) + size + size +
                               little_endian(entry.name.size(), 4);
    directory += "PK\1\2" + little_endian(kMadeOnUnix + kVersion, 2) + header +
                 little_endian(0, 8) + little_endian(entry.mode, 2) +
                 little_endian(body.size(), 4) + entry.name;
    body += "PK\3\4" + header + entry.name + entry.content;
  }
  const std::string count = little_endian(entries.size(), 2);
  return body + directory + "PK\5\6" + little_endian(0, 4) + count + count +
         little_endian(directory.size(), 4) + little_endian(body.size(), 4) + little_endian(0, 2);
}

}  // namespace minion::static_pods
