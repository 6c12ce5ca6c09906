// A small HTTP/1.1 server on the loop, with Beast's parser. A connection carries one request.
#pragma once

#include <functional>
#include <list>
#include <memory>
#include <string>

#include "common/base/files.h"
#include "common/base/task.h"
#include "common/http/message.h"
#include "common/http/x509.h"

namespace minion::http {

struct ServerRequest {
  std::string method;  // A HEAD reaches the handler as a GET, and its reply loses the body.
  std::string path;    // As it was sent, without the query.
  std::string query;
  Headers headers;
  std::string body;
  std::optional<Result<Subject>> certified;  // Nothing unless it came over TLS.
};

struct Reply {
  int status = 200;
  std::string body;
  std::string content_type = "text/plain; charset=utf-8";
  Headers headers;
  // If set, the body is this whole file. Its offset is not used, so replies can share it.
  std::shared_ptr<const Fd> file;
};

struct ServerLimits {
  Bytes head = kibibytes(16);
  Bytes body = kibibytes(64);
  Duration request_time = 10s;  // For the whole request to arrive.
  Duration reply_time = 5min;
  Duration write_stall = 30s;  // For the client to take any more of the reply.
  // One more takes the place of the connection that has made no progress for longest, so that no
  // number of idle or stalled clients keeps another waiting.
  std::size_t connections = 512;
};

// `address` is a numeric IPv4 or IPv6 address. Port 0 takes any that is free.
Result<Fd> open_listener(const std::string& address, int port);

int port_of(const Fd& socket);

// For a server that does its own I/O. The head ends with its empty line.
Result<ServerRequest> parse_request_head(std::string_view head);
std::string reason_phrase(int status);

class Certificates;

class Server {
 public:
  using Handler = std::function<Reply(const ServerRequest&)>;
  using PatientHandler = std::function<Task<Reply>(ServerRequest)>;

  static Result<std::unique_ptr<Server>> listen(Loop& loop, const std::string& address, int port,
                                                Handler handler, ServerLimits limits = {});

  // With certificates, which must outlive it, the port takes TLS as well as plain HTTP.
  Server(Loop& loop, Fd listener, PatientHandler handler, ServerLimits limits,
         const Certificates* certificates = nullptr);

  int port() const { return port_of(listener_); }

 private:
  using Connections = std::list<Job>;

  void resume_accepting();
  void accept_connection();
  Task<> serve(Fd socket, Connections::iterator place);

  Loop& loop_;
  PatientHandler handler_;
  ServerLimits limits_;
  const Certificates* certificates_;
  Fd listener_;
  FdWatch watch_;
  Timer pause_;
  Connections connections_;  // In the order of their latest progress.
};

}  // namespace minion::http
