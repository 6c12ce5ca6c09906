// An HTTP/1.1 client: libcurl's multi interface, driven by the loop.
//
// A Result fails only when no whole answer came; any status, 404 or 500, is a Response. The
// error's code is ECONNREFUSED if the request surely never left, ECONNRESET if the peer
// hung up, and ETIMEDOUT if it was silent. It is EACCES for a Unix socket that this user may not
// use, and EPROTO if a server answered TLS in plain text. Redirects and the environment's proxy
// variables are ignored.
#pragma once

#include <memory>
#include <string>

#include "common/http/client_connection.h"
#include "common/http/transport.h"
#include "common/http/url.h"

namespace minion::http {

class Transfer;

// It reuses connections, but after a timeout or a reset it uses only new ones.
class Client final : public Transport {
 public:
  explicit Client(Loop& loop, ClientOptions options = {});
  ~Client() override;

  Task<Result<Stream>> open(Request request) override;

  // Sends the request on a new connection, and hands that over when the headers have come. It is
  // for a request that upgrades, and for a body whose chunks mean something to the caller. The
  // timeout applies only until then. TLS and proxies are not supported.
  Task<Result<ClientConnection>> open_connection(Request request);

  void set_tls(TlsOptions tls) override;

 private:
  friend class Transfer;
  struct State;
  std::unique_ptr<State> state_;
};

// Makes a Client on that loop for each call.
MakeTransport client_maker(Loop& loop);

}  // namespace minion::http
