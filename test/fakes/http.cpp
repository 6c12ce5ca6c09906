#include "test/fakes/http.h"

#include <cerrno>
#include <cstring>

namespace minion::fakes {
namespace {

Failure system_failure(int number) {
  return fail(Error{std::strerror(number), errno_code(number)});
}

class FakeTransport final : public http::Transport {
 public:
  FakeTransport(Loop& loop, std::map<std::string, HttpServer*> servers)
      : loop_(loop), servers_(std::move(servers)) {}

  Task<Result<http::Stream>> open(http::Request request) override {
    for (const auto& [prefix, server] : servers_) {
      if (!request.url.starts_with(prefix)) continue;
      request.url.erase(0, prefix.size());
      co_return co_await server->open(loop_, std::move(request));
    }
    co_return system_failure(ECONNREFUSED);
  }
  void set_tls(http::TlsOptions /*tls*/) override {}

 private:
  Loop& loop_;
  std::map<std::string, HttpServer*> servers_;
};

}  // namespace

// The client's end of a call.
class HttpCall::Response final : public http::Stream::Source {
 public:
  Response(Loop& loop, std::shared_ptr<HttpCall> call) : loop_(loop), call_(std::move(call)) {}
  ~Response() override {
    if (std::exchange(call_->open_, false) && call_->on_client_gone) call_->on_client_gone();
  }

  const http::Response& head() const override { return call_->head_; }

  Task<Result<>> await_head() {
    while (call_->head_.status == 0 && !call_->outcome_) co_await await_progress();
    co_return call_->head_.status != 0 ? Result<>() : *call_->outcome_;
  }

  Task<Result<std::string>> read() override {
    while (call_->unread_.empty() && !call_->outcome_) co_await await_progress();
    if (call_->unread_.empty() && !*call_->outcome_) co_return fail(call_->outcome_->error());
    co_return std::exchange(call_->unread_, {});
  }

 private:
  Task<> await_progress() {
    Timer silence(loop_);
    if (call_->request.timeout > 0s) {
      silence.after(call_->request.timeout, [this] {
        if (!call_->outcome_) call_->outcome_ = system_failure(ETIMEDOUT);
        call_->progress_.notify();
      });
    }
    co_await call_->progress_.wait();
  }

  Loop& loop_;
  std::shared_ptr<HttpCall> call_;
};

void HttpCall::send(Callback arrival) {
  Timeline& timeline = server_.timeline();
  last_arrival_ = std::max(last_arrival_, timeline.now() + server_.latency());
  timeline.at(last_arrival_, [self = shared_from_this(), arrival = std::move(arrival)] {
    if (!self->outcome_) arrival();
    self->progress_.notify();
  });
}

void HttpCall::reply(int status, std::string body) {
  if (server_.loses_reply()) return reset();
  if (!std::exchange(open_, false)) return;
  send([this, status, body = std::move(body)]() mutable {
    head_.status = status;
    unread_ = std::move(body);
    outcome_.emplace();
  });
}

void HttpCall::begin() {
  if (open_) send([this] { head_.status = 200; });
}

void HttpCall::write(std::string bytes) {
  open_ = open_ && server_.is_reachable();
  if (open_) send([this, bytes = std::move(bytes)] { unread_ += bytes; });
}

void HttpCall::end() {
  if (std::exchange(open_, false) && server_.is_reachable()) send([this] { outcome_.emplace(); });
}

void HttpCall::reset() {
  fail_with(ECONNRESET);
}

void HttpCall::fail_with(int error_number) {
  if (!std::exchange(open_, false)) return;
  send([this, error_number] { outcome_ = system_failure(error_number); });
}

Task<Result<http::Stream>> HttpServer::open(Loop& client, http::Request request) {
  const auto call = std::make_shared<HttpCall>(*this, std::move(request));
  // A request that is on its way is served even if its client has died.
  timeline_.after(latency(), [this, call] {
    if (!is_reachable()) return call->fail_with(ECONNREFUSED);
    if (loses_request()) return call->reset();
    serve(call);
  });
  auto response = std::make_unique<HttpCall::Response>(client, call);
  const Result<> answered = co_await response->await_head();
  if (!answered) co_return fail(answered.error());
  co_return http::Stream(std::move(response));
}

http::MakeTransport connect_to(Loop& client, std::map<std::string, HttpServer*> servers) {
  return [&client, servers = std::move(servers)](const http::ClientOptions& /*options*/) {
    return std::make_unique<FakeTransport>(client, servers);
  };
}

}  // namespace minion::fakes
