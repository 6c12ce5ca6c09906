#include "executor/server/spdy_session.h"

#include "common/base/condition.h"
#include "executor/server/spdy_frames.h"

namespace minion::executor::server::spdy {
namespace {

constexpr std::size_t kFullOutbox = 16 * 1024;
constexpr int kMostFramesInOneTurn = 32;

StreamEvent event_of(Frame frame) {
  StreamEvent event{StreamEvent::Type::kData, frame.stream, frame.last, std::move(frame.data),
                    std::move(frame.headers)};
  if (frame.type == Frame::Type::kOpen) event.type = StreamEvent::Type::kOpen;
  if (frame.type == Frame::Type::kReset) event.type = StreamEvent::Type::kReset;
  return event;
}

class SpdySession final : public Session {
 public:
  SpdySession(Loop& loop, http::UpgradedConnection connection)
      : loop_(loop), socket_(connection.socket), writer_(loop, keep_writing()) {
    decoder_.feed(std::exchange(connection.unread, {}));
  }

  Task<Result<StreamEvent>> receive() override;

  Task<> accept(StreamId stream) override { return post({Frame::Type::kReply, stream}); }
  Task<> refuse(StreamId stream) override { return post({Frame::Type::kReset, stream}); }
  Task<> send(StreamId stream, std::string data) override {
    return post({Frame::Type::kData, stream, false, std::move(data)});
  }
  Task<> finish(StreamId stream, std::string data) override {
    return post({Frame::Type::kData, stream, true, std::move(data)});
  }

  bool is_broken() const override { return !can_write_ || socket_.is_broken(); }

 private:
  Task<> post(Frame frame);
  Task<> keep_writing();

  Loop& loop_;
  http::Socket& socket_;
  Decoder decoder_;
  Encoder encoder_;
  int frames_this_turn_ = 0;
  std::string outbox_;
  bool can_write_ = true;
  Wakeup posted_;
  Condition written_;  // Notified after each write, when the outbox may have room again.
  Job writer_;
};

Task<Result<StreamEvent>> SpdySession::receive() {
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
      co_return event_of(std::move(frame));
    }
  }
}

Task<> SpdySession::post(Frame frame) {
  while (can_write_ && outbox_.size() >= kFullOutbox) co_await written_.wait();
  if (!can_write_) co_return;
  outbox_ += encoder_.encode(frame);
  posted_.notify();
}

Task<> SpdySession::keep_writing() {
  while (can_write_) {
    while (outbox_.empty()) co_await posted_.wait();
    std::string bytes = std::exchange(outbox_, {});
    const auto written = co_await socket_.write(std::move(bytes));
    can_write_ = written.has_value();
    written_.notify_all();
  }
  socket_.abort();
}

}  // namespace

Task<http::OrRefusal<std::unique_ptr<Session>>> open_session(Loop& loop, http::Exchange& exchange,
                                                             Protocol protocol) {
  http::Headers headers;
  headers.emplace_back("X-Stream-Protocol-Version", protocol.name);
  auto connection = co_await exchange.upgrade("SPDY/3.1", std::move(headers));
  if (!connection) co_return http::refuse(http::kBadRequest, "{}", connection.error().message);
  co_return std::make_unique<SpdySession>(loop, std::move(*connection));
}

}  // namespace minion::executor::server::spdy
