// The server's side of TLS, on OpenSSL.
#pragma once

#include <memory>
#include <string>
#include <vector>

#include "common/http/socket.h"
#include "common/http/x509.h"

struct ssl_st;
struct ssl_ctx_st;
struct x509_store_st;

namespace minion::http {

// It asks each client for a certificate, and leaves judging it to certified_user().
using TlsContext = std::shared_ptr<ssl_ctx_st>;
Result<TlsContext> make_tls_context(const KeyPair& serving);

using Authorities = std::shared_ptr<x509_store_st>;
Result<Authorities> read_authorities(const std::string& pem);

class TlsSocket final : public Socket {
 public:
  TlsSocket(Loop& loop, Fd socket, const TlsContext& context);
  ~TlsSocket() override;

  Task<Result<>> handshake();
  Task<Result<std::string>> read() override;
  Task<Result<>> write(std::string bytes) override;
  void finish_writing() override;

  // Fails unless one of the authorities vouches, now, for its certificate as a client's. The
  // error is worded for the client.
  Result<Subject> certified_user(const Authorities& authorities) const;

 private:
  ssl_st* ssl_;
};

}  // namespace minion::http
