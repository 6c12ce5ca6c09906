// A connection that Client::open_connection() has handed over.
//
// libcurl can neither close half of a connection nor say where a chunk ends. So it only connects,
// and Beast writes the request and reads the response.
#pragma once

#include <memory>
#include <string>
#include <vector>

#include "common/http/response_decoder.h"
#include "common/http/socket.h"

namespace minion::http {

struct Request;

// It reads from the socket only during read(), and at most Socket::kLargestRead at a time. One
// coroutine may read while another writes. Destroying it closes the connection.
class ClientConnection {
 public:
  // The response. It has its body only if the status is neither 101 nor 2xx.
  const Response& response() const { return response_; }

  // More of the body, or of what the server sends after an upgrade. Gives no pieces at the end, and
  // fails with ECONNRESET if the connection ends before the body does.
  Task<Result<std::vector<BodyPiece>>> read();

  // For an upgraded connection.
  Task<Result<>> write(std::string bytes) { return socket_->write(std::move(bytes)); }
  void finish_writing() { socket_->finish_writing(); }

 private:
  friend class Client;

  ClientConnection(Loop& loop, Fd connected)
      : socket_(std::make_unique<Socket>(loop, std::move(connected))) {}

  // Sends the request, and reads until response() is complete.
  Task<Result<>> send_request(const Request& request);
  // Decodes one read into `unread_`. Gives false if the server has closed the connection.
  Task<Result<bool>> receive();

  std::unique_ptr<Socket> socket_;
  ResponseDecoder decoder_;
  Response response_;
  std::vector<BodyPiece> unread_;
};

}  // namespace minion::http
