// An HTTP/1.1 client: libcurl's multi interface, driven by the loop.
//
// A Result fails only when no whole answer came; any status, 404 or 500, is a Response. The
// error's code is ECONNREFUSED if the request surely never left, ECONNRESET if the peer
// hung up, and ETIMEDOUT if it was silent. Redirects and the environment's proxy variables are
// ignored.
#pragma once

#include <memory>
#include <string>

#include "common/base/task.h"
#include "common/base/units.h"
#include "common/http/client_connection.h"
#include "common/http/message.h"
#include "common/http/url.h"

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

class Transfer;

// A response whose body is still arriving. A reader that falls behind slows the sender down.
// Destroying it closes the connection.
class Stream {
 public:
  explicit Stream(std::unique_ptr<Transfer> transfer);
  Stream(Stream&& other) noexcept;
  Stream& operator=(Stream&& other) noexcept;
  ~Stream();

  const Response& head() const;  // With no body.

  // The next bytes, or none at the body's proper end.
  Task<Result<std::string>> read();

  // The next line without its newline, or nothing at the end. Skips empty lines.
  Task<Result<std::string>> read_line(Bytes longest);

  Task<Result<Response>> read_rest(Bytes longest);

 private:
  std::unique_ptr<Transfer> transfer_;
  std::string lines_;
  std::size_t lines_read_ = 0;
};

// It reuses connections, but after a timeout or a reset it uses only new ones. It must outlive its
// Streams.
class Client {
 public:
  explicit Client(Loop& loop, ClientOptions options = {});
  ~Client();

  Task<Result<Response>> send(Request request);

  // Ends when the headers have come.
  Task<Result<Stream>> open(Request request);

  // Sends the request on a new connection, and hands that over when the headers have come. It is
  // for a request that upgrades, and for a body whose chunks mean something to the caller. The
  // timeout applies only until then. TLS and proxies are not supported.
  Task<Result<ClientConnection>> open_connection(Request request);

  // Applies to new connections.
  void set_tls(TlsOptions tls);

 private:
  friend class Transfer;
  struct State;
  std::unique_ptr<State> state_;
};

}  // namespace minion::http
