#include "common/base/encoding.h"

#include <array>

#include <fmt/format.h>
#include <openssl/evp.h>

namespace minion {
namespace {

const unsigned char* as_bytes(std::string_view text) {
  return reinterpret_cast<const unsigned char*>(text.data());
}

unsigned char* as_buffer(std::string& text) {
  return reinterpret_cast<unsigned char*>(text.data());
}

}  // namespace

std::string base64_encode(std::string_view bytes) {
  std::string text((bytes.size() + 2) / 3 * 4 + 1, '\0');
  const int length =
      EVP_EncodeBlock(as_buffer(text), as_bytes(bytes), static_cast<int>(bytes.size()));
  text.resize(static_cast<std::size_t>(length));
  return text;
}

Result<std::string> base64_decode(std::string_view text) {
  std::string packed(text);
  std::erase_if(packed, [](char c) { return c == ' ' || c == '\t' || c == '\r' || c == '\n'; });
  // OpenSSL takes '=' for a zero wherever it stands, and counts it in the length.
  const std::size_t padding = packed.size() - std::min(packed.find('='), packed.size());
  std::string bytes(packed.size(), '\0');
  const int length =
      EVP_DecodeBlock(as_buffer(bytes), as_bytes(packed), static_cast<int>(packed.size()));
  if (length < 0 || packed.size() % 4 != 0 || padding > 2 ||
      (padding > 0 && packed.back() != '=')) {
    return fail("it is not valid base64");
  }
  bytes.resize(static_cast<std::size_t>(length) - padding);
  return bytes;
}

std::string sha256_hex(std::string_view bytes) {
  std::array<unsigned char, 32> digest{};
  invariant(
      EVP_Digest(bytes.data(), bytes.size(), digest.data(), nullptr, EVP_sha256(), nullptr) == 1,
      "OpenSSL has SHA-256");
  return fmt::format("{:02x}", fmt::join(digest, ""));
}

}  // namespace minion
