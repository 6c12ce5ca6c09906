#include "common/http/connection_pool.h"

namespace minion::http {
namespace {

constexpr long kMostIdleConnections = 16;

}  // namespace

ConnectionPool::ConnectionPool(Loop& event_loop) : loop(event_loop), timer(event_loop) {
  static const CURLcode initialised = curl_global_init(CURL_GLOBAL_DEFAULT);
  handle = curl_multi_init();
  invariant(initialised == CURLE_OK && handle != nullptr, "libcurl starts");
  curl_multi_setopt(handle, CURLMOPT_SOCKETFUNCTION, &ConnectionPool::on_socket);
  curl_multi_setopt(handle, CURLMOPT_SOCKETDATA, this);
  curl_multi_setopt(handle, CURLMOPT_TIMERFUNCTION, &ConnectionPool::on_timeout);
  curl_multi_setopt(handle, CURLMOPT_TIMERDATA, this);
}

ConnectionPool::~ConnectionPool() {
  watches.clear();
  curl_multi_cleanup(handle);
}

int ConnectionPool::on_socket(CURL* /*easy*/, curl_socket_t fd, int what, void* user,
                              void* /*socket_user*/) {
  auto& self = *static_cast<ConnectionPool*>(user);
  if (what == CURL_POLL_REMOVE) {
    self.watches.erase(fd);
    return 0;
  }
  const auto driver = [&](int wanted, int event) -> Callback {
    if ((what & wanted) == 0) return nullptr;
    return [&self, fd, event] { self.drive(fd, event); };
  };
  FdWatch& watch = self.watches.try_emplace(fd, self.loop, fd).first->second;
  watch.on_readable(driver(CURL_POLL_IN, CURL_CSELECT_IN));
  watch.on_writable(driver(CURL_POLL_OUT, CURL_CSELECT_OUT));
  return 0;
}

int ConnectionPool::on_timeout(CURLM* /*multi*/, long milliseconds, void* user) {
  auto& self = *static_cast<ConnectionPool*>(user);
  if (milliseconds < 0) {
    self.timer.cancel();
  } else {
    self.timer.after(milliseconds * 1ms, [&self] { self.drive(CURL_SOCKET_TIMEOUT, 0); });
  }
  return 0;
}

// libcurl's limit counts the busy connections too. With a fixed one, enough watches would leave
// every other request to make a connection of its own.
void ConnectionPool::count_transfer(long change) {
  transfers += change;
  curl_multi_setopt(handle, CURLMOPT_MAXCONNECTS, transfers + kMostIdleConnections);
}

void ConnectionPool::drive(curl_socket_t fd, int events) {
  int count = 0;
  curl_multi_socket_action(handle, fd, events, &count);
  while (const CURLMsg* message = curl_multi_info_read(handle, &count)) {
    OnDone* on_done = nullptr;
    curl_easy_getinfo(message->easy_handle, CURLINFO_PRIVATE, &on_done);
    (*on_done)(message->data.result);
  }
}

}  // namespace minion::http
