#include "common/http/websocket.h"

#include <array>

#include <boost/asio/io_context.hpp>
#include <boost/asio/post.hpp>
#include <boost/beast/core/buffers_range.hpp>
#include <boost/beast/core/buffers_to_string.hpp>
#include <boost/beast/websocket/stream.hpp>

#include "common/base/condition.h"

namespace minion::http {
namespace {

namespace asio = boost::asio;
namespace websocket = boost::beast::websocket;
using boost::system::error_code;

// A Socket as the stream that Beast reads and writes. Destroying it drops Beast's handlers.
class SocketStream {
 public:
  using executor_type = asio::io_context::executor_type;

  explicit SocketStream(Loop& loop) : loop_(loop) {}

  void connect(UpgradedConnection connection) {
    socket_ = &connection.socket;
    unread_ = std::move(connection.unread);
  }

  executor_type get_executor() noexcept { return loop_.context().get_executor(); }

  template <class Buffers, class Handler>
  void async_read_some(const Buffers& buffers, Handler&& handler) {
    asio::mutable_buffer room;
    for (const asio::mutable_buffer each : boost::beast::buffers_range_ref(buffers)) {
      if (room.size() == 0) room = each;
    }
    reading_ = Job(loop_, read_into(room, as_completion(std::forward<Handler>(handler))));
  }

  // A frame goes out in one write, and so ends a TLS record. Kubernetes' Python client overlooks a
  // frame that shares a record with the one before it.
  template <class Buffers, class Handler>
  void async_write_some(const Buffers& buffers, Handler&& handler) {
    std::string bytes = boost::beast::buffers_to_string(buffers);
    writing_ = Job(loop_, write(std::move(bytes), as_completion(std::forward<Handler>(handler))));
  }

  // Beast writes only its answer to the handshake with these, and the Exchange sends that instead.
  template <class Buffers>
  std::size_t write_some(const Buffers& buffers, error_code& error) {
    error = {};
    return asio::buffer_size(buffers);
  }
  template <class Buffers>
  std::size_t write_some(const Buffers& buffers);
  template <class Buffers>
  std::size_t read_some(const Buffers& buffers);
  template <class Buffers>
  std::size_t read_some(const Buffers& buffers, error_code& error);

  // The server closes the socket when the handler has ended.
  friend void beast_close_socket(SocketStream& /*stream*/) {}
  template <class Handler>
  friend void async_teardown(boost::beast::role_type /*role*/, SocketStream& stream,
                             Handler&& handler) {
    asio::post(stream.get_executor(),
               boost::beast::bind_front_handler(std::forward<Handler>(handler), error_code()));
  }

 private:
  using Completion = std::function<void(error_code, std::size_t)>;

  // Beast's handlers cannot be copied.
  template <class Handler>
  static Completion as_completion(Handler&& handler) {
    const auto kept = std::make_shared<std::decay_t<Handler>>(std::forward<Handler>(handler));
    return [kept](error_code error, std::size_t size) { std::move (*kept)(error, size); };
  }

  Task<> read_into(asio::mutable_buffer room, Completion done) {
    if (unread_.empty()) {
      auto bytes = co_await socket_->read();
      if (bytes) unread_ = std::move(*bytes);
    }
    if (unread_.empty()) co_return done(asio::error::eof, 0);
    const std::size_t size = asio::buffer_copy(room, asio::buffer(unread_));
    unread_ = unread_.substr(size);
    done({}, size);
  }

  Task<> write(std::string bytes, Completion done) {
    const std::size_t size = bytes.size();
    const auto written = co_await socket_->write(std::move(bytes));
    if (written) co_return done({}, size);
    socket_->abort();
    done(asio::error::broken_pipe, 0);
  }

  Loop& loop_;
  Socket* socket_ = nullptr;
  std::string unread_;
  Job reading_;
  Job writing_;
};

using BeastWebSocket = websocket::stream<SocketStream, /*deflateSupported=*/false>;

// Gives the value of Sec-WebSocket-Accept.
OrRefusal<std::string> check_handshake(BeastWebSocket& stream, const ServerRequest& request) {
  websocket::request_type handshake;
  handshake.method_string(request.method);
  for (const auto& [name, value] : request.headers) handshake.insert(name, value);
  const auto proof = std::make_shared<std::string>();
  stream.set_option(websocket::stream_base::decorator([proof](websocket::response_type& answer) {
    *proof = std::string(answer[boost::beast::http::field::sec_websocket_accept]);
  }));
  error_code error;
  stream.accept(handshake, error);
  if (error) return refuse(kBadRequest, "{}", error.message());
  return *proof;
}

}  // namespace

// Beast's operations outlast a coroutine that is cancelled, so they keep their buffers and results
// here. Their handlers may even outlast this.
struct WebSocket::State {
  explicit State(Loop& loop) : stream(loop) {}

  std::array<char, Socket::kLargestRead> incoming;
  bool reading = false;
  std::optional<Result<Piece>> received;
  Wakeup has_received;

  std::string outgoing;
  bool writing = false;
  Condition has_written;

  const Socket* socket = nullptr;
  BeastWebSocket stream;
};

Task<OrRefusal<WebSocket>> WebSocket::accept(Loop& loop, Exchange& exchange,
                                             std::string subprotocol) {
  const auto state = std::make_shared<State>(loop);
  state->stream.read_message_max(0);
  state->stream.auto_fragment(false);
  const auto proof = check_handshake(state->stream, exchange.request());
  if (!proof) co_return refuse(proof.error());
  Headers headers;
  headers.emplace_back("Sec-WebSocket-Accept", *proof);
  if (!subprotocol.empty()) headers.emplace_back("Sec-WebSocket-Protocol", subprotocol);
  auto connection = co_await exchange.upgrade("websocket", std::move(headers));
  if (!connection) co_return refuse(kBadRequest, "{}", connection.error().message);
  state->socket = &connection->socket;
  state->stream.next_layer().connect(std::move(*connection));
  co_return WebSocket(state);
}

Task<Result<WebSocket::Piece>> WebSocket::read() {
  State& state = *state_;
  if (!state.received && !std::exchange(state.reading, true)) {
    auto on_read = [weak = std::weak_ptr(state_)](error_code error, std::size_t size) {
      const auto alive = weak.lock();
      if (!alive) return;
      alive->reading = false;
      if (error) {
        alive->received = fail("the WebSocket has ended: {}", error.message());
      } else {
        alive->received = Piece{{alive->incoming.data(), size}, alive->stream.is_message_done()};
      }
      alive->has_received.notify();
    };
    state.stream.async_read_some(asio::buffer(state.incoming), std::move(on_read));
  }
  while (!state.received) co_await state.has_received.wait();
  co_return *std::exchange(state.received, std::nullopt);
}

Task<> WebSocket::write(std::string message, Format format) {
  State& state = *state_;
  while (state.writing) co_await state.has_written.wait();
  if (!state.stream.is_open()) co_return;
  state.writing = true;
  state.outgoing = std::move(message);
  state.stream.text(format == Format::kText);
  auto on_written = [weak = std::weak_ptr(state_)](error_code /*error*/, std::size_t /*size*/) {
    const auto alive = weak.lock();
    if (!alive) return;
    alive->writing = false;
    std::string().swap(alive->outgoing);
    alive->has_written.notify_all();
  };
  state.stream.async_write(asio::buffer(state.outgoing), std::move(on_written));
}

Task<> WebSocket::close() {
  State& state = *state_;
  while (state.writing) co_await state.has_written.wait();
  if (!state.stream.is_open()) co_return;
  state.stream.async_close(websocket::close_code::normal, [](error_code /*error*/) {});
}

bool WebSocket::is_broken() const {
  return state_->socket->is_broken();
}

}  // namespace minion::http
