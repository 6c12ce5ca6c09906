// The server's side of TLS, on OpenSSL.
#pragma once

#include <memory>
#include <string>
#include <vector>

#include "common/http/socket.h"

struct ssl_st;
struct ssl_ctx_st;
struct x509_store_st;

namespace minion::executor::server {

struct KeyPair {
  std::string certificate_pem;  // Any intermediates follow it.
  std::string key_pem;

  bool operator==(const KeyPair&) const = default;
};

Result<KeyPair> make_self_signed(const std::string& name, const std::string& ip);

// It asks each client for a certificate, and leaves judging it to certified_user().
using TlsContext = std::shared_ptr<ssl_ctx_st>;
Result<TlsContext> make_tls_context(const KeyPair& serving);

using Authorities = std::shared_ptr<x509_store_st>;
Result<Authorities> read_authorities(const std::string& pem);

struct Subject {
  std::string common_name;
  std::vector<std::string> organizations;
};

class TlsSocket final : public http::Socket {
 public:
  TlsSocket(Loop& loop, Fd socket, const TlsContext& context);
  ~TlsSocket() override;

  Task<Result<>> handshake();
  Task<Result<std::string>> read() override;
  Task<Result<>> write(std::string bytes) override;
  void finish_writing() override;

  bool has_client_certificate() const;
  // Fails unless one of the authorities vouches, now, for that certificate as a client's.
  Result<Subject> certified_user(const Authorities& authorities) const;

 private:
  ssl_st* ssl_;
};

}  // namespace minion::executor::server
