// One request and its reply, which is all that a connection carries.
#pragma once

#include "common/http/server.h"
#include "common/http/socket.h"

namespace minion::executor::server {

class Exchange {
 public:
  // `on_overdue` must end the connection. It is not called from inside the exchange.
  Exchange(Loop& loop, http::Socket& socket, int descriptor, Callback on_overdue);

  void limit_buffers(Bytes each) const { http::limit_buffers(descriptor_, each); }

  // Ends it as if the client had left, and discards what the client has not taken.
  void cut_off();

  // Each replaces the last deadline.
  void allow(Duration time) { deadline_.after(time, on_overdue_); }
  void allow_forever() { deadline_.cancel(); }

  // An error that is a refusal is worth a reply.
  Task<Result<http::ServerRequest>> read_request();

  Task<Result<>> reply(int status, std::string_view body, std::string_view type = "text/plain");
  Task<Result<>> refuse(const Error& refusal);

  // A reply in pieces. Without end() the client sees that it was cut short.
  Task<Result<>> begin(std::string_view content_type);
  Task<Result<>> send(std::string_view piece);
  Task<Result<>> end();

  Task<Result<>> upgrade_to_spdy(std::string_view protocol);

  bool answered() const { return answered_; }
  http::Socket& socket() { return socket_; }
  const std::string& unread() const { return unread_; }  // What came after the request's head.

 private:
  Task<Result<>> write_head(int status, std::string_view rest);

  http::Socket& socket_;
  int descriptor_;  // The socket's.
  Callback on_overdue_;
  Timer deadline_;
  std::string unread_;
  bool wants_upgrade_ = false;
  bool answered_ = false;
};

// Runs both until one ends, and cancels the other.
Task<> race(Loop& loop, Task<> first, Task<> second);

}  // namespace minion::executor::server
