// Sends HTTP requests. http::Client does so over the network, and tests have one that does not.
#pragma once

#include <functional>
#include <memory>
#include <string>

#include "common/base/task.h"
#include "common/base/units.h"
#include "common/http/message.h"

namespace minion::http {

struct Request {
  std::string method = "GET";
  std::string url;
  Headers headers;
  std::string body;
  // How long the server may stay silent: before its headers, and between pieces of its body.
  // Zero waits for ever.
  Duration timeout = 30s;
  Bytes max_body = mebibytes(64);  // The longest body that is read into a Response.
};

struct TlsOptions {
  std::string ca_pem;  // Empty trusts the host's authorities.
  std::string certificate_pem;
  std::string key_pem;
  std::string server_name;  // Expected in the certificate, in place of the URL's host.
  bool any_name = false;    // It is enough that the authority vouches for the server.
  bool insecure = false;

  bool operator==(const TlsOptions&) const = default;
};

struct ClientOptions {
  std::string unix_socket;  // Connect here, whatever host the URL names.
  TlsOptions tls;
  std::string proxy_url;
  Duration connect_timeout = 15s;
};

// A response whose body is still arriving. A reader that falls behind slows the sender down.
// Destroying it closes the connection.
class Stream {
 public:
  class Source {
   public:
    virtual ~Source() = default;
    virtual const Response& head() const = 0;
    virtual Task<Result<std::string>> read() = 0;
  };

  explicit Stream(std::unique_ptr<Source> source) : source_(std::move(source)) {}

  const Response& head() const { return source_->head(); }  // With no body.

  // The next bytes, or none at the body's proper end.
  Task<Result<std::string>> read() { return source_->read(); }

  // The next line without its newline, or nothing at the end. Skips empty lines.
  Task<Result<std::string>> read_line(Bytes longest);

  Task<Result<Response>> read_rest(Bytes longest);

 private:
  std::unique_ptr<Source> source_;
  std::string lines_;
  std::size_t lines_read_ = 0;
};

// It must outlive its Streams.
class Transport {
 public:
  virtual ~Transport() = default;

  // Ends when the headers have come.
  virtual Task<Result<Stream>> open(Request request) = 0;
  // Applies to new connections.
  virtual void set_tls(TlsOptions tls) = 0;

  // Ends when the whole response has come.
  Task<Result<Response>> send(Request request);
};

using MakeTransport = std::function<std::unique_ptr<Transport>(ClientOptions)>;

}  // namespace minion::http
