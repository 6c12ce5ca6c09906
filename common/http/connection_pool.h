// A set of connections, and the transfers that use them: one of libcurl's multi handles, driven by
// the loop. Only http::Client uses it.
#pragma once

#include <map>

#include <curl/curl.h>

#include "common/base/loop.h"

namespace minion::http {

struct ConnectionPool {
  // Each transfer has a pointer to one of these as its CURLOPT_PRIVATE.
  using OnDone = std::function<void(CURLcode)>;

  explicit ConnectionPool(Loop& event_loop);
  ~ConnectionPool();

  static int on_socket(CURL* easy, curl_socket_t fd, int what, void* user, void* socket_user);
  static int on_timeout(CURLM* multi, long milliseconds, void* user);
  void drive(curl_socket_t fd, int events);
  void count_transfer(long change);

  Loop& loop;
  Timer timer;
  std::map<curl_socket_t, FdWatch> watches;
  CURLM* handle = nullptr;
  long transfers = 0;
  // Set after a timeout or a reset. Whatever silenced one connection, such as a firewall that lost
  // its state or a dead server behind a load balancer, has probably silenced the idle ones too.
  bool suspect = false;
};

}  // namespace minion::http
