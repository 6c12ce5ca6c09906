// HTTP in simulated time. The real Kubernetes and Mesos clients talk to fake servers through this.
#pragma once

#include <map>
#include <memory>

#include "common/http/transport.h"
#include "test/fakes/timeline.h"

namespace minion::fakes {

class HttpServer;

// One request, and the way back to its client. What is sent arrives in order, after a delay.
class HttpCall : public std::enable_shared_from_this<HttpCall> {
 public:
  HttpCall(HttpServer& server, http::Request sent) : request(std::move(sent)), server_(server) {}

  void reply(int status, std::string body);
  // A reply of 200 whose body goes on until end() or reset().
  void begin();
  void write(std::string bytes);
  void end();
  void reset();

  // False once either side has finished, or the connection has died.
  bool is_open() const { return open_; }

  const http::Request request;
  Callback on_client_gone;

 private:
  friend class HttpServer;
  class Response;

  void send(Callback arrival);
  void fail_with(int error_number);

  HttpServer& server_;
  bool open_ = true;
  TimePoint last_arrival_;
  // What has reached the client.
  http::Response head_;
  std::string unread_;
  std::optional<Result<>> outcome_;
  Wakeup progress_;
};

// A server with the network that leads to it. A subclass may make that network unreliable.
class HttpServer {
 public:
  explicit HttpServer(Timeline& timeline) : timeline_(timeline) {}
  virtual ~HttpServer() = default;

  Task<Result<http::Stream>> open(Loop& client, http::Request request);

  // While it is false, new calls are refused, and a stream that is written to dies silently.
  bool reachable = true;

 protected:
  virtual void serve(const std::shared_ptr<HttpCall>& call) = 0;

  virtual bool is_reachable() { return reachable; }
  virtual Duration latency() { return 1ms; }
  virtual bool loses_request() { return false; }
  virtual bool loses_reply() { return false; }

  Timeline& timeline() const { return timeline_; }

 private:
  friend class HttpCall;

  Timeline& timeline_;
};

// Each request goes to the server whose key begins its URL. Any other is refused.
http::MakeTransport connect_to(Loop& client, std::map<std::string, HttpServer*> servers);

}  // namespace minion::fakes
