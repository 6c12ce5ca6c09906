// Requests to the kernel over netlink. It answers at once, so they block.
//
// Debian has no static libmnl, and this is the little of it that Minion needs.
#pragma once

#include <algorithm>
#include <cstdint>
#include <cstring>
#include <functional>
#include <string>
#include <string_view>

#include "common/base/files.h"

namespace minion::netlink {

template <class T>
std::string_view bytes_of(const T& value) {
  return {reinterpret_cast<const char*>(&value), sizeof value};
}

// Bytes that are missing read as zero.
template <class T>
T read_as(std::string_view bytes) {
  T value{};
  std::copy_n(bytes.data(), std::min(bytes.size(), sizeof value), reinterpret_cast<char*>(&value));
  return value;
}

// Up to the first NUL.
std::string_view read_text(std::string_view bytes);

std::string attribute(int type, std::string_view value);

// The attribute's value, or nothing.
std::string_view find_attribute(std::string_view attributes, int type);

template <class T>
std::string value_attribute(int type, const T& value) {
  return attribute(type, bytes_of(value));
}

template <class T>
T read_attribute(std::string_view attributes, int type) {
  return read_as<T>(find_attribute(attributes, type));
}

struct Message {
  int type = 0;
  std::string_view payload;  // The family's header, then attributes.

  template <class Header>
  std::string_view attributes() const {
    return payload.substr(std::min(payload.size(), sizeof(Header)));
  }
};

class Socket {
 public:
  using Visitor = std::function<void(const Message&)>;

  static Result<Socket> open(int protocol);

  // Errors are bare: they carry the kernel's errno, and the caller says what it asked for.
  Result<> request(int type, int flags, std::string_view payload);
  Result<> ask(int type, std::string_view payload, const Visitor& visit);
  Result<> dump(int type, std::string_view payload, const Visitor& visit);

  // Notifications wait in a buffer of that size.
  Result<> subscribe(int group, Bytes buffer);
  // Fails with ENOBUFS, after reading the rest, if some were lost.
  Result<> read_notifications(const Visitor& visit);

  int fd() const { return fd_.get(); }

 private:
  explicit Socket(Fd fd) : fd_(std::move(fd)) {}

  Result<> exchange(int type, int flags, std::string_view payload, const Visitor& visit);
  Result<bool> receive(int flags, const Visitor& visit);

  Fd fd_;
};

}  // namespace minion::netlink
