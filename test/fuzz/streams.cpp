// A stream must mean the same however the network cuts it up.
#include "common/http/request_decoder.h"
#include "common/http/url.h"
#include "common/mesos/answer_splitter.h"
#include "common/mesos/executor_api.h"
#include "common/mesos/operator_api.h"
#include "common/mesos/recordio.h"
#include "executor/runtime/docker/api/log_decoder.h"
#include "executor/runtime/docker/translate.h"
#include "executor/server/spdy_frames.h"
#include "executor/server/websocket_channels.h"
#include "targets.h"

namespace minion::fuzz {
namespace {

namespace docker = executor::docker;

namespace server = executor::server;
namespace spdy = server::spdy;

template <class Item>
struct Decoded {
  std::vector<Item> items;
  bool failed = false;
};

// `decode` takes the pieces. Gives what it makes of the whole.
template <class Decode>
auto decode_both_ways(std::string_view input, Decode decode) {
  std::vector<std::string_view> pieces;
  for (std::string_view rest = input; !rest.empty(); rest.remove_prefix(pieces.back().size())) {
    pieces.push_back(rest.substr(0, 1 + static_cast<unsigned char>(rest.front()) % 13));
  }
  auto whole = decode(std::vector{input});
  const auto cut = decode(pieces);
  invariant(whole.failed == cut.failed && (whole.failed || whole.items == cut.items),
            "a stream means the same however it is cut");
  return whole;
}

Decoded<std::string> decode_records(const std::vector<std::string_view>& pieces) {
  mesos::RecordDecoder decoder(kibibytes(8));
  Decoded<std::string> decoded;
  for (const std::string_view piece : pieces) {
    decoder.feed(piece);
    for (;;) {
      const auto record = decoder.next();
      if (!record) return {.failed = true};
      if (!*record) break;
      decoded.items.push_back(**record);
    }
  }
  return decoded;
}

Decoded<Json> decode_items(const std::vector<std::string_view>& pieces) {
  Decoded<Json> decoded;
  mesos::AnswerSplitter splitter(kibibytes(16), [&](std::string_view /*list*/, JsonView item) {
    decoded.items.emplace_back(item);
  });
  for (const std::string_view piece : pieces) {
    if (!splitter.feed(piece)) return {.failed = true};
  }
  decoded.failed = !splitter.finish();
  return decoded;
}

bool run_recordio(std::string_view input) {
  const auto records = decode_both_ways(input, decode_records);
  for (const std::string& record : records.items) {
    const Json json = Json::parse(record).value_or(Json());
    mesos::decode_executor_event(json);
    mesos::decode_maintenance_windows(json);
    const mesos::SchedulerEvent event = mesos::decode_scheduler_event(json);
    if (const auto* batch = std::get_if<mesos::event::Offers>(&event)) {
      for (const mesos::Offer& offer : batch->offers) encode_resources(offer.resources);
    }
    const auto listed = decode_both_ways(record, decode_items);
    for (const Json& item : listed.items) mesos::decode_registered_agent(item).resources.total();
  }
  return !records.items.empty();
}

// Standard output, standard error, and the log that a client would get. The pieces of a terminal's
// log are those of a chunked body.
template <docker::api::Framing kFraming>
Decoded<std::string> decode_output(const std::vector<std::string_view>& pieces) {
  http::ResponseDecoder response;
  const auto head = response.feed(kFraming == docker::api::Framing::kNone
                                      ? "HTTP/1.1 200 OK\r\nTransfer-Encoding: chunked\r\n\r\n"
                                      : "HTTP/1.1 101 UPGRADED\r\n\r\n");
  invariant(head && response.has_head(), "the head of a response is understood");
  docker::api::OutputDecoder decoder(kFraming);
  docker::api::LogDecoder log(/*timestamps=*/true, /*restore_newlines=*/true);
  Decoded<std::string> decoded{{"", "", ""}};
  for (const std::string_view piece : pieces) {
    auto body = response.feed(piece);
    if (!body) return {.failed = true};
    const auto outputs = decoder.feed_body(std::move(*body));
    if (!outputs) return {.failed = true};
    for (const docker::api::Output& output : *outputs) {
      invariant(!output.bytes.empty(), "no piece of output is empty");
      decoded.items.at(static_cast<std::size_t>(output.stream)) += output.bytes;
    }
    decoded.items[2] += log.add(*outputs);
  }
  return decoded;
}

bool run_docker(std::string_view input) {
  const auto json = Json::parse(input);
  if (!json) {
    const auto chunked = decode_both_ways(input, decode_output<docker::api::Framing::kNone>);
    const auto framed = decode_both_ways(input, decode_output<docker::api::Framing::kMultiplexed>);
    return !chunked.failed || !framed.failed;
  }
  docker::api::decode_event(*json);
  docker::api::decode_image(*json);
  docker::labels_of(docker::api::decode_summary(*json));
  docker::read_record(docker::api::decode_details(*json));
  return true;
}

// The parts of the request, and then the bytes that follow it. A request that is refused and one
// that is incomplete both count as failed, since Beast may see a fault only when more has come.
Decoded<std::string> decode_http_request(const std::vector<std::string_view>& pieces) {
  http::RequestDecoder decoder(kibibytes(1), kibibytes(1));
  Decoded<std::string> decoded{.failed = true};
  for (const std::string_view piece : pieces) {
    if (!decoded.failed) {
      decoded.items.back() += piece;
      continue;
    }
    const auto request = decoder.feed(piece);
    if (!request) break;
    if (!*request) continue;
    decoded = {{(*request)->query, (*request)->method, (*request)->path, (*request)->body}};
    for (const auto& [name, value] : (*request)->headers)
      decoded.items.push_back(name + ":" + value);
    decoded.items.push_back(decoder.take_rest());
  }
  return decoded;
}

bool run_http(std::string_view input) {
  const auto request = decode_both_ways(input, decode_http_request);
  return !request.failed && http::parse_query(request.items.front());
}

Decoded<spdy::Frame> decode_frames(const std::vector<std::string_view>& pieces) {
  spdy::Decoder decoder;
  Decoded<spdy::Frame> decoded;
  for (const std::string_view piece : pieces) {
    decoder.feed(piece);
    for (;;) {
      const auto frame = decoder.next();
      if (!frame) return {.failed = true};
      if (!*frame) break;
      spdy::Frame* before = decoded.items.empty() ? nullptr : &decoded.items.back();
      if (before != nullptr && before->type == spdy::Frame::Type::kData && !before->last &&
          (*frame)->type == before->type && (*frame)->stream == before->stream) {
        before->data += (*frame)->data;
        before->last = (*frame)->last;
      } else {
        decoded.items.push_back(**frame);
      }
    }
  }
  return decoded;
}

std::string encode_frames(const std::vector<spdy::Frame>& frames) {
  spdy::Encoder encoder;
  std::string bytes;
  for (const spdy::Frame& frame : frames) bytes += encoder.encode(frame);
  return bytes;
}

bool run_spdy(std::string_view input) {
  const auto frames = decode_both_ways(input, decode_frames);
  const std::string again = encode_frames(frames.items);
  invariant(decode_frames({again}).items == frames.items, "frames come back as they were sent");
  return !frames.items.empty();
}

// The pieces are those of one WebSocket message.
Decoded<server::StreamEvent> decode_message(const server::Protocol& protocol,
                                            const std::vector<std::string_view>& pieces) {
  server::ChannelDecoder decoder(protocol);
  Decoded<server::StreamEvent> decoded;
  for (const std::string_view& piece : pieces) {
    const auto event = decoder.feed(piece, &piece == &pieces.back());
    if (!event) return {.failed = true};
    if (!*event) continue;
    if (decoded.items.empty()) {
      decoded.items.push_back(**event);
    } else {
      invariant((*event)->stream == decoded.items[0].stream, "a message is for one channel");
      decoded.items[0].data += (*event)->data;
    }
  }
  return decoded;
}

bool run_channels(std::string_view input) {
  using Transport = server::Protocol::Transport;
  bool accepted = false;
  for (const server::Protocol protocol : {server::Protocol{Transport::kWebSocket, "", 5},
                                          server::Protocol{Transport::kBase64WebSocket, "", 4}}) {
    const auto message = decode_both_ways(input, std::bind_front(decode_message, protocol));
    accepted = accepted || !message.items.empty();
    if (message.items.empty() || message.items[0].last) continue;
    const server::StreamEvent& event = message.items[0];
    const std::string again = encode_channel_message(protocol, event.stream, event.data);
    invariant(decode_message(protocol, {again}).items == message.items,
              "a message comes back as it was sent");
  }
  return accepted;
}

std::string as_record(std::string_view json) {
  return fmt::format("{}\n{}", json.size(), json);
}

std::string as_frame(char stream, std::string_view text) {
  return std::string{stream, 0, 0, 0, 0, 0, 0, static_cast<char>(text.size())}.append(text);
}

}  // namespace

Target recordio_target() {
  const std::string resources = R"([
      {"name":"cpus","type":"SCALAR","scalar":{"value":1.5},"reservations":[{"role":"r"}]},
      {"name":"mem","type":"SCALAR","scalar":{"value":1e3},"allocation_info":{"role":"r"}},
      {"name":"ports","type":"RANGES","ranges":{"range":[{"begin":31000,"end":32000}]}}])";
  return {
      "recordio",
      run_recordio,
      {as_record(R"({"type":"HEARTBEAT"})") + as_record(R"({"type":"UPDATE","update":{"status":
               {"task_id":{"value":"t"},"state":"TASK_RUNNING","uuid":"eA==","data":"eA=="}}})"),
       as_record(R"({"type":"OFFERS","offers":{"offers":[{"resources":)" + resources + "}]}}"),
       as_record(R"({"type":"LAUNCH","launch":{"task":{"limits":{"mem":{"value":64}},
               "resources":)" +
                 resources + "}}}"),
       as_record(R"({"type":"KILL","kill":{"kill_policy":{"grace_period":{"nanoseconds":5}}}})"),
       as_record(R"({"get_agents":{"agents":[{"pid":"slave(1)@10.0.0.1:5051","agent_info":
               {"attributes":[{"name":"a","scalar":{"value":2}}]},"total_resources":)" +
                 resources + "}]}}")}};
}

Target docker_target() {
  return {"docker",
          run_docker,
          {as_frame(1, "2026-01-02T03:04:05.000000006Z out\n") +
               as_frame(2, "2026-01-02T03:04:05.000000007Z a long") +
               as_frame(2, "2026-01-02T03:04:05.000000007Z  line\n"),
           "7\r\n1Z out\n\r\n3\r\n2Z \r\n0\r\n\r\n",
           R"({"Id":"c","Name":"/n","Names":["/n"],"Created":"2026-01-02T03:04:05.6Z","State":
               {"Status":"exited","Pid":1,"ExitCode":137,"FinishedAt":"0001-01-01T00:00:00Z"},
               "Config":{"Labels":{"minion.attempt":"1"}}})"}};
}

Target http_target() {
  return {
      "http",
      run_http,
      {"POST /exec/a/b/c?command=a+%26&tty=1 HTTP/1.1\r\nUpgrade: SPDY/3.1\r\n\r\nearly",
       "PUT / HTTP/1.0\r\nContent-Length: 4\r\n\r\nbody",
       "POST / HTTP/1.1\r\nTransfer-Encoding: chunked\r\n\r\n2;a=b\r\nab\r\n0\r\nC: d\r\n\r\n"}};
}

Target spdy_target() {
  using Type = spdy::Frame::Type;
  return {"spdy",
          run_spdy,
          {encode_frames({{.type = Type::kOpen, .stream = 1, .headers = {{"streamtype", "stdin"}}},
                          {.type = Type::kReply, .stream = 1},
                          {.stream = 1, .last = true, .data = "text"},
                          {.type = Type::kPing, .stream = 7},
                          {.type = Type::kReset, .stream = 1},
                          {.type = Type::kGoAway}})}};
}

Target channels_target() {
  return {"channels", run_channels, {"\x04{\"Width\":1}", "0aGVs\r\nbG8=", "\xff\x01"}};
}

}  // namespace minion::fuzz
