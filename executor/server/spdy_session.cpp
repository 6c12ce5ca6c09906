#include "executor/server/spdy_session.h"

namespace minion::executor::server::spdy {
namespace {

constexpr std::size_t kFullOutbox = 16 * 1024;
constexpr int kMostFramesInOneTurn = 32;
constexpr Duration kCheckInterval = 5s;

}  // namespace

Task<Result<http::UpgradedConnection>> upgrade(http::Exchange& exchange, std::string protocol) {
  return exchange.upgrade("SPDY/3.1", {{"X-Stream-Protocol-Version", std::move(protocol)}});
}

Session::Session(Loop& loop, http::UpgradedConnection connection)
    : loop_(loop), socket_(connection.socket), writer_(loop, keep_writing()) {
  decoder_.feed(std::exchange(connection.unread, {}));
}

Task<Result<Frame>> Session::receive() {
  for (;;) {
    if (++frames_this_turn_ > kMostFramesInOneTurn) {
      frames_this_turn_ = 0;
      co_await sleep(loop_, 0s);
    }
    auto decoded = decoder_.next();
    if (!decoded) co_return fail(decoded.error());
    if (!*decoded) {
      const auto bytes = co_await socket_.read();
      if (!bytes) co_return fail(bytes.error());
      if (bytes->empty()) co_return fail("the client has left");
      decoder_.feed(*bytes);
      frames_this_turn_ = 0;
      continue;
    }
    Frame& frame = **decoded;
    if (frame.type == Frame::Type::kGoAway) co_return fail("the client has left");
    if (frame.type == Frame::Type::kPing) {
      co_await post(std::move(frame));
    } else if (frame.type != Frame::Type::kReply) {
      co_return std::move(frame);
    }
  }
}

Task<> Session::accept(StreamId stream) {
  return post({Frame::Type::kReply, stream});
}

Task<> Session::refuse(StreamId stream) {
  return post({Frame::Type::kReset, stream});
}

Task<> Session::send(StreamId stream, std::string data) {
  return post({Frame::Type::kData, stream, false, std::move(data)});
}

Task<> Session::finish(StreamId stream, std::string data) {
  return post({Frame::Type::kData, stream, true, std::move(data)});
}

Task<> Session::until_broken() {
  while (can_write_ && !socket_.is_broken()) co_await sleep(loop_, kCheckInterval);
}

Task<> Session::post(Frame frame) {
  while (can_write_ && outbox_.size() >= kFullOutbox) co_await written_.wait();
  if (!can_write_) co_return;
  outbox_ += encoder_.encode(frame);
  posted_.notify();
}

Task<> Session::keep_writing() {
  while (can_write_) {
    while (outbox_.empty()) co_await posted_.wait();
    std::string bytes = std::exchange(outbox_, {});
    const auto written = co_await socket_.write(std::move(bytes));
    can_write_ = written.has_value();
    written_.notify_all();
  }
  socket_.abort();
}

}  // namespace minion::executor::server::spdy
