// One request and its reply, which is all that a connection to a Server carries.
#pragma once

#include <memory>
#include <string>

#include "common/http/request_decoder.h"
#include "common/http/socket.h"

namespace minion::http {

// A reply that is known in full before it is sent.
struct Reply {
  int status = kOk;
  std::string body;
  std::string content_type = "text/plain; charset=utf-8";
  Headers headers;
  // If set, the body is this whole file. Its offset is not used, so replies can share it.
  std::shared_ptr<const Fd> file;
};

// A reply with the refusal's status, and its message as a line of text.
Reply to_reply(const Refusal& refusal);

// A connection that has stopped speaking HTTP. It is the handler's until the handler ends.
struct UpgradedConnection {
  Socket& socket;
  std::string unread;  // What the client sent after its request, without waiting for the reply.
};

// A handler answers in one of three ways: with reply(), with begin(), send() and end(), or with
// upgrade(). Nothing is buffered, so each waits while the client is behind, and fails when the
// client has left. The reply to a HEAD loses its body.
class Exchange {
 public:
  // What the server gives each of its exchanges.
  struct Setup {
    Duration write_stall{};
    Duration linger{};
    Callback close;  // Cancels the handler. It is called only from the loop.
    Callback on_progress;
    Callback on_authorized;
  };

  Exchange(Loop& loop, Socket& socket, ServerRequest request, std::string unread, Setup setup);

  const ServerRequest& request() const { return request_; }

  Task<Result<>> reply(Reply whole);

  // A chunked "200 OK". Without end() the client sees that it was cut short.
  Task<Result<>> begin(std::string_view content_type);
  Task<Result<>> send(std::string_view piece);
  Task<Result<>> end();

  // Sends "101 Switching Protocols" with these headers, and hands the connection over.
  Task<Result<UpgradedConnection>> upgrade(std::string protocol, Headers headers);

  // Ends when the client has closed the connection. Whatever it sends meanwhile is dropped.
  Task<> until_client_leaves() { return socket_.discard_until_closed(); }

  // The server closes the connection and cancels the handler at the deadline. The first is
  // ServerLimits::reply_time, and each call replaces the last.
  void set_deadline(Duration from_now) { deadline_.after(from_now, setup_.close); }
  void clear_deadline() { deadline_.cancel(); }

  // Takes the connection out of the AcceptQueue, so that strangers' connections cannot displace it.
  void mark_authorized() const { setup_.on_authorized(); }

  void limit_buffers(Bytes each) const { socket_.limit_buffers(each); }

  // Makes the handler's reads and writes end as if the client had left, and discards what the
  // client has not taken. The handler has one more second to clean up.
  void abort();

  // Closes the server's half of the connection, and gives the client ServerLimits::linger to close
  // the other. The server does this after the handler, unless the handler has.
  Task<> finish();

 private:
  bool sends_body() const { return request_.method != "HEAD"; }
  Task<Result<>> write(std::string bytes);

  Loop& loop_;
  Socket& socket_;
  ServerRequest request_;
  std::string unread_;
  Setup setup_;
  Timer deadline_;
  bool finished_ = false;
};

}  // namespace minion::http
