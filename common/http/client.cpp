#include "common/http/client.h"

#include <fcntl.h>
#include <netinet/in.h>
#include <netinet/tcp.h>
#include <sys/socket.h>

#include <array>
#include <cerrno>
#include <cstring>

#include <curl/curl.h>

#include "common/base/log.h"
#include "common/base/strings.h"
#include "common/base/within.h"
#include "common/http/connection_pool.h"

namespace minion::http {
namespace {

// Above this much unread data the socket is left alone until the reader has taken it.
constexpr std::size_t kHighWater = 256 * 1024;
constexpr std::size_t kMostHeaders = 256;
// The kernel's buffer in each direction, for a connection that is handed over.
constexpr Bytes kHandedOverBuffers = kibibytes(64);

// The kernel gives up on a quiet connection whose peer has vanished after 15 + 3 * 5 seconds.
constexpr long kKeepaliveIdleSeconds = 15;
constexpr long kKeepaliveIntervalSeconds = 5;
constexpr int kKeepaliveProbes = 3;

using StringList = std::unique_ptr<curl_slist, void (*)(curl_slist*)>;

void append(StringList& list, const std::string& item) {
  list.reset(curl_slist_append(list.release(), item.c_str()));
}

// libcurl's own sockets would be inherited by child processes.
curl_socket_t open_socket(void* /*user*/, curlsocktype /*purpose*/, curl_sockaddr* address) {
  const int fd = socket(address->family, address->socktype | SOCK_CLOEXEC, address->protocol);
  if (address->family != AF_UNIX) {
    setsockopt(fd, IPPROTO_TCP, TCP_KEEPCNT, &kKeepaliveProbes, sizeof kKeepaliveProbes);
  }
  return fd;
}

Failure no_answer_for(Duration timeout) {
  return fail(Error{"no answer for " + format_duration(timeout), errno_code(ETIMEDOUT)});
}

}  // namespace

struct Client::State {
  // A suspect pool gets no new request, and closes with the last of its transfers.
  std::shared_ptr<ConnectionPool> usable_pool() {
    if (!pool || (pool->suspect && options.unix_socket.empty()))
      pool = std::make_shared<ConnectionPool>(loop);
    return pool;
  }

  Loop& loop;
  ClientOptions options;
  std::shared_ptr<ConnectionPool> pool;
};

// One request and its response. libcurl fills it from the loop, and a coroutine empties it.
class Transfer final : public Stream::Source {
 public:
  enum class Mode { kRequest, kConnectOnly };

  Transfer(Client::State& client, Request request, Mode mode = Mode::kRequest)
      : pool_(client.usable_pool()), request_(std::move(request)), easy_(curl_easy_init()) {
    invariant(easy_ != nullptr, "there is memory for a request");
    configure_request();
    configure_connection(client.options);
    if (mode == Mode::kConnectOnly) set(CURLOPT_CONNECT_ONLY, 1L);
    pool_->count_transfer(1);
    if (!outcome_) curl_multi_add_handle(pool_->handle, easy_);
  }
  Transfer(const Transfer&) = delete;
  ~Transfer() override {
    curl_multi_remove_handle(pool_->handle, easy_);
    curl_easy_cleanup(easy_);
    pool_->count_transfer(-1);
  }

  const Response& head() const override { return head_; }

  Task<Result<>> await_head() {
    while (!has_head_ && !outcome_) co_await await_progress();
    log::debug("{} {}: {}", request_.method, request_.url,
               has_head_ ? std::to_string(head_.status) : "no answer");
    if (has_head_) co_return Result<>();
    co_return *outcome_ ? fail("the connection closed before an answer") : *outcome_;
  }

  // For Mode::kConnectOnly. libcurl closes its own descriptor, so the caller gets a duplicate.
  Task<Result<Fd>> await_connection() {
    while (!outcome_) co_await await_progress();
    if (!*outcome_) co_return fail(outcome_->error());
    curl_socket_t connected = CURL_SOCKET_BAD;
    curl_easy_getinfo(easy_, CURLINFO_ACTIVESOCKET, &connected);
    Fd duplicate(fcntl(connected, F_DUPFD_CLOEXEC, 0));
    if (!duplicate) co_return fail_errno("cannot take over a connection");
    co_return duplicate;
  }

  Task<Result<std::string>> read() override {
    while (unread_.empty() && !outcome_) co_await await_progress();
    if (unread_.empty() && !*outcome_) co_return fail(outcome_->error());
    co_return std::exchange(unread_, {});
  }

  void finish(CURLcode code) {
    if (code == CURLE_OK) return end({});
    long os_error = 0;
    curl_easy_getinfo(easy_, CURLINFO_OS_ERRNO, &os_error);
    if (code == CURLE_RECV_ERROR || code == CURLE_SEND_ERROR) pool_->suspect = true;
    Error error{.message = error_text_[0] != '\0' ? error_text_.data() : curl_easy_strerror(code)};
    // libcurl's text for this names a made-up host for a Unix socket, and differs on each try.
    if (code == CURLE_COULDNT_CONNECT) {
      error.message = os_error != 0 ? std::strerror(static_cast<int>(os_error)) : "cannot connect";
    }
    if (code == CURLE_COULDNT_CONNECT || code == CURLE_COULDNT_RESOLVE_HOST) {
      const bool denied = os_error == EACCES && to_unix_socket_;
      error.code = errno_code(denied ? EACCES : ECONNREFUSED);
    }
    // Only OpenSSL's words tell that its greeting was answered in plain text.
    if (error.message.ends_with("wrong version number")) error.code = errno_code(EPROTO);
    if (code == CURLE_PARTIAL_FILE || (code == CURLE_RECV_ERROR && os_error != ETIMEDOUT)) {
      error.code = errno_code(ECONNRESET);
    }
    end(fail(std::move(error)));
  }

 private:
  template <class T>
  void set(CURLoption option, T value) {
    curl_easy_setopt(easy_, option, value);
  }

  void set_pem(CURLoption option, const std::string& pem) {
    curl_blob blob{const_cast<char*>(pem.data()), pem.size(), CURL_BLOB_COPY};
    if (!pem.empty()) set(option, &blob);
  }

  void configure_request() {
    set(CURLOPT_PRIVATE, &on_done_);
    set(CURLOPT_ERRORBUFFER, error_text_.data());
    set(CURLOPT_URL, request_.url.c_str());
    set(CURLOPT_PATH_AS_IS, 1L);
    set(CURLOPT_CUSTOMREQUEST, request_.method.c_str());
    if (request_.method == "HEAD") {
      set(CURLOPT_NOBODY, 1L);
    } else if (request_.method != "GET") {
      set(CURLOPT_POSTFIELDSIZE_LARGE, static_cast<curl_off_t>(request_.body.size()));
      set(CURLOPT_POSTFIELDS, request_.body.data());
    }
    // Mesos never answers "Expect: 100-continue".
    append(headers_, "Expect:");
    if (find_header(request_.headers, "Content-Type").empty()) append(headers_, "Content-Type:");
    for (const auto& [name, value] : request_.headers) {
      const std::string line = value.empty() ? name + ";" : name + ": " + value;
      if (line.find_first_of("\r\n") == std::string::npos) {
        append(headers_, line);
      } else {
        end(fail("the header {} holds a line break", printable(name)));
      }
    }
    set(CURLOPT_HTTPHEADER, headers_.get());
    set(CURLOPT_USERAGENT, "minion");
    set(CURLOPT_HEADERFUNCTION, &Transfer::on_header);
    set(CURLOPT_HEADERDATA, this);
    set(CURLOPT_WRITEFUNCTION, &Transfer::on_body);
    set(CURLOPT_WRITEDATA, this);
  }

  void configure_connection(const ClientOptions& options) {
    set(CURLOPT_NOSIGNAL, 1L);
    // Otherwise a request that ends during its name look-up joins libcurl's resolver thread, which
    // blocks the loop for as long as the name servers are silent. The thread cleans up by itself.
    set(CURLOPT_QUICK_EXIT, 1L);
    set(CURLOPT_OPENSOCKETFUNCTION, &open_socket);
    set(CURLOPT_CONNECTTIMEOUT_MS, static_cast<long>(options.connect_timeout / 1ms));
    set(CURLOPT_TCP_KEEPALIVE, 1L);
    set(CURLOPT_TCP_KEEPIDLE, kKeepaliveIdleSeconds);
    set(CURLOPT_TCP_KEEPINTVL, kKeepaliveIntervalSeconds);
    set(CURLOPT_PROXY, options.proxy_url.c_str());
    to_unix_socket_ = !options.unix_socket.empty();
    if (to_unix_socket_) set(CURLOPT_UNIX_SOCKET_PATH, options.unix_socket.c_str());

    const TlsOptions& tls = options.tls;
    set(CURLOPT_SSL_VERIFYPEER, tls.insecure ? 0L : 1L);
    set(CURLOPT_SSL_VERIFYHOST, tls.insecure || tls.any_name ? 0L : 2L);
    if (!tls.ca_pem.empty()) set(CURLOPT_CAPATH, static_cast<const char*>(nullptr));
    set_pem(CURLOPT_CAINFO_BLOB, tls.ca_pem);
    set_pem(CURLOPT_SSLCERT_BLOB, tls.certificate_pem);
    set_pem(CURLOPT_SSLKEY_BLOB, tls.key_pem);
    if (!tls.server_name.empty()) expect_server_name(tls.server_name);
  }

  // libcurl checks the certificate against the URL, so the name goes there and the real host
  // becomes the place to connect to.
  void expect_server_name(const std::string& name) {
    const std::unique_ptr<CURLU, void (*)(CURLU*)> url(curl_url(), curl_url_cleanup);
    const auto part = [&](CURLUPart which) {
      char* text = nullptr;
      curl_url_get(url.get(), which, &text, 0);
      const std::unique_ptr<char, void (*)(void*)> owned(text, curl_free);
      return std::string(text != nullptr ? text : "");
    };
    curl_url_set(url.get(), CURLUPART_URL, request_.url.c_str(), CURLU_PATH_AS_IS);
    append(connect_to_, fmt::format("::{}:", part(CURLUPART_HOST)));
    curl_url_set(url.get(), CURLUPART_HOST, name.c_str(), 0);
    set(CURLOPT_CONNECT_TO, connect_to_.get());
    set(CURLOPT_URL, part(CURLUPART_URL).c_str());
  }

  static std::size_t on_header(char* data, std::size_t /*one*/, std::size_t size, void* user) {
    auto& self = *static_cast<Transfer*>(user);
    if (self.has_head_) return size;  // A trailer.
    const std::string_view line = trim({data, size});
    if (line.starts_with("HTTP/")) {
      self.head_.headers.clear();
    } else if (const auto colon = line.find(':'); colon != std::string_view::npos) {
      self.head_.headers.emplace_back(line.substr(0, colon), trim(line.substr(colon + 1)));
    } else if (line.empty()) {
      long status = 0;
      curl_easy_getinfo(self.easy_, CURLINFO_RESPONSE_CODE, &status);
      self.head_.status = static_cast<int>(status);
      self.has_head_ = status >= 200;
      self.progress_.notify();
    }
    return self.head_.headers.size() <= kMostHeaders ? size : 0;
  }

  static std::size_t on_body(char* data, std::size_t /*one*/, std::size_t size, void* user) {
    auto& self = *static_cast<Transfer*>(user);
    if (self.unread_.size() >= kHighWater) {
      self.paused_ = true;
      return CURL_WRITEFUNC_PAUSE;
    }
    self.unread_.append(data, size);
    self.progress_.notify();
    return size;
  }

  Task<> await_progress() {
    if (std::exchange(paused_, false)) curl_easy_pause(easy_, CURLPAUSE_CONT);
    Timer silence(pool_->loop);
    if (request_.timeout > 0s) {
      silence.after(request_.timeout, [this] {
        pool_->suspect = true;
        end(no_answer_for(request_.timeout));
      });
    }
    co_await progress_.wait();
  }

  void end(Result<> outcome) {
    if (!outcome_) outcome_ = std::move(outcome);
    progress_.notify();
  }

  std::shared_ptr<ConnectionPool> pool_;
  Request request_;
  CURL* easy_;
  StringList headers_{nullptr, curl_slist_free_all};
  StringList connect_to_{nullptr, curl_slist_free_all};
  std::array<char, CURL_ERROR_SIZE> error_text_{};

  Response head_;
  bool has_head_ = false;
  std::string unread_;
  bool paused_ = false;
  bool to_unix_socket_ = false;
  std::optional<Result<>> outcome_;
  Wakeup progress_;
  ConnectionPool::OnDone on_done_ = [this](CURLcode code) { finish(code); };
};

Client::Client(Loop& loop, ClientOptions options)
    : state_(std::make_unique<State>(State{loop, std::move(options)})) {}
Client::~Client() = default;

void Client::set_tls(TlsOptions tls) {
  state_->options.tls = std::move(tls);
}

Task<Result<Stream>> Client::open(Request request) {
  auto transfer = std::make_unique<Transfer>(*state_, std::move(request));
  const auto answered = co_await transfer->await_head();
  if (!answered) co_return fail(answered.error());
  co_return Stream(std::move(transfer));
}

Task<Result<ClientConnection>> Client::open_connection(Request request) {
  if (!request.url.starts_with("http://") || !state_->options.proxy_url.empty()) {
    co_return fail("a connection with TLS or a proxy cannot be handed over");
  }
  auto transfer = std::make_unique<Transfer>(*state_, request, Transfer::Mode::kConnectOnly);
  auto connected = co_await transfer->await_connection();
  transfer.reset();
  if (!connected) co_return fail(connected.error());
  limit_buffers(connected->get(), kHandedOverBuffers);

  ClientConnection connection(state_->loop, std::move(*connected));
  std::optional<Result<>> answered;
  if (request.timeout > 0s) {
    answered = co_await within(state_->loop, request.timeout, connection.send_request(request));
  } else {
    answered = co_await connection.send_request(request);
  }
  if (!answered) co_return no_answer_for(request.timeout);
  if (!*answered) co_return fail(answered->error());
  log::debug("{} {}: {}", request.method, request.url, connection.response().status);
  co_return connection;
}

MakeTransport client_maker(Loop& loop) {
  return
      [&loop](ClientOptions options) { return std::make_unique<Client>(loop, std::move(options)); };
}

}  // namespace minion::http
