#include "common/mesos/master_client.h"

#include "common/base/encoding.h"
#include "common/base/strings.h"

namespace minion::mesos {
namespace {

constexpr const char* kSchedulerPath = "/api/v1/scheduler";
// The size limit of an event, or of one agent, executor, task or framework in an answer.
constexpr Bytes kLargestMasterRecord = mebibytes(256);
constexpr int kMostRedirects = 3;
// A new leader among the schedulers must not wait long for a master whose host has died.
constexpr Duration kMasterConnectTimeout = 3s;
// The master sends nothing until it has encoded the data of every executor.
constexpr Duration kTimeToListExecutors = 5min;

Result<MasterAddress> parse_master(std::string_view text) {
  std::string_view rest = trim(text);
  const bool https = rest.starts_with("https://");
  if (https || rest.starts_with("http://")) rest.remove_prefix(rest.find('/') + 2);
  if (rest.find("://") != std::string_view::npos) {
    return fail("{}:// is not supported; give HOST:PORT,HOST:PORT, or one zk:// URL",
                printable(rest.substr(0, rest.find("://"))));
  }
  if (rest.ends_with('/')) rest.remove_suffix(1);
  const http::HostPort parsed = http::parse_host_port(rest).value_or(http::HostPort());
  const std::string host = to_lower(parsed.host);
  const int port = parsed.port.value_or(MasterAddress().port);
  if (host.empty() || port == 0 ||
      host.find_first_not_of("abcdefghijklmnopqrstuvwxyz0123456789.-_") != std::string::npos) {
    return fail("\"{}\" is not HOST:PORT", printable(text));
  }
  return MasterAddress{host, port, https};
}

http::Request master_request(std::string body, Duration silence) {
  return {.method = "POST",
          .headers = {{"Content-Type", "application/json"}, {"Accept", "application/json"}},
          .body = std::move(body),
          .timeout = silence};
}

// Each task of an ACCEPT repeats the executor, so its data is encoded once and copied in as text.
std::string dump_scheduler_call(const FrameworkId& framework, SchedulerCall call) {
  auto* accept = std::get_if<call::Accept>(&call);
  const JsonView data = accept != nullptr ? (*accept->executor.info)["data"] : JsonView();
  if (!data) return encode_scheduler_call(framework, call).dump();

  // The placeholder occurs nowhere else: "*" is not base64, and quotes within strings are escaped.
  constexpr std::string_view kPlaceholder = R"("data":"*")";
  const std::string data_field = R"("data":)" + data.dump();
  Json info = *accept->executor.info;
  info.set("data", "*");
  accept->executor.info = std::make_shared<const Json>(std::move(info));
  const std::string outline = encode_scheduler_call(framework, call).dump();
  std::string text;
  text.reserve(outline.size() + accept->tasks.size() * data_field.size());
  std::size_t copied = 0;
  for (std::size_t gap = outline.find(kPlaceholder); gap != std::string::npos;
       gap = outline.find(kPlaceholder, copied)) {
    text.append(outline, copied, gap - copied).append(data_field);
    copied = gap + kPlaceholder.size();
  }
  text.append(outline, copied);
  return text;
}

// The "HOST:PORT" to which the master at `url` redirects, or nothing. A master that does not lead
// gives the Location "//HOST:PORT/PATH", with no scheme.
std::string redirect_target(const std::string& url, const http::Response& response) {
  const std::string location = http::find_header(response.headers, "Location");
  if (response.status != http::kTemporaryRedirect || location.empty()) return "";
  const auto base = http::parse_url(url);
  const auto target = base ? http::resolve_reference(*base, location) : std::nullopt;
  return target ? target->authority() : "";
}

Task<Error> master_refusal(std::string master, http::Stream stream) {
  const auto response = co_await stream.read_rest(kibibytes(64));
  const int status = stream.head().status;
  const std::string text = response ? printable(trim(response->body), 300) : "";
  const std::string answer = fmt::format("{} {}", status, text);
  co_return Error{fmt::format("the Mesos master at {} answered {}", master, trim(answer)),
                  code_of(decode_refusal(status))};
}

Task<Result<MasterAddress>> ready_address(MasterAddress master) {
  co_return master;
}

}  // namespace

std::string MasterAddress::str() const {
  return fmt::format("{}:{}", host, port);
}

Result<std::vector<MasterAddress>> parse_masters(std::string_view list) {
  // This is checked before the list is split, since a password may hold a comma, and no part of it
  // may appear in a message.
  if (list.find('@') != std::string_view::npos) {
    return fail("it is not HOST:PORT; only a zk:// URL may hold a login");
  }
  std::vector<MasterAddress> masters;
  for (const std::string& text : split(list, ',')) {
    const auto master = parse_master(text);
    if (!master) return fail(master.error());
    masters.push_back(*master);
  }
  if (masters.empty()) return fail("it names no master; give HOST:PORT");
  return masters;
}

FindMaster round_robin(std::vector<MasterAddress> masters) {
  return [masters = std::move(masters), turn = std::size_t{0}]() mutable {
    return ready_address(masters.at(turn++ % masters.size()));
  };
}

MasterClient::MasterClient(Loop& loop, FindMaster find_master, Credentials credentials)
    : http_(loop, {.tls = credentials.tls.value_or(http::TlsOptions()),
                   .connect_timeout = kMasterConnectTimeout}),
      find_master_(std::move(find_master)),
      credentials_(std::move(credentials)) {}

std::string MasterClient::url_of(const std::string& master) const {
  return (credentials_.tls ? "https://" : "http://") + master;
}

Task<Result<http::Stream>> MasterClient::post(std::string master, std::string path,
                                              http::Request request) {
  request.url = url_of(master) + path;
  if (!credentials_.secret.empty()) {
    request.headers.emplace_back(
        "Authorization",
        "Basic " + base64_encode(credentials_.principal + ":" + credentials_.secret));
  }
  auto stream = co_await http_.open(std::move(request));
  if (!stream) co_return fail(stream.error(), "cannot reach the Mesos master at {}", master);
  co_return stream;
}

Task<Result<MasterClient::Answer>> MasterClient::ask_leader(std::string path, Json body,
                                                            Duration silence) {
  const http::Request request = master_request(body.dump(), silence);
  if (leader_.empty()) {
    const auto found = co_await find_master_();
    if (!found) co_return fail(found.error());
    leader_ = found->str();
  }
  const std::string first = leader_;
  std::string master = first;
  for (int redirects = 0;; ++redirects) {
    auto stream = co_await post(master, path, request);
    if (stream && stream->head().ok()) {
      leader_ = master;
      co_return Answer{master, std::move(*stream)};
    }
    const std::string next = stream ? redirect_target(url_of(master), stream->head()) : "";
    if (!next.empty() && redirects < kMostRedirects) {
      master = next;
      continue;
    }
    if (leader_ == first) leader_.clear();
    if (!stream) co_return fail(stream.error());
    const Error error = co_await master_refusal(master, std::move(*stream));
    co_return fail(error);
  }
}

Task<Result<Subscription>> MasterClient::subscribe(FrameworkInfo framework, Duration silence) {
  const Json body = encode_subscription(framework);
  auto answer = co_await ask_leader(kSchedulerPath, body, silence);
  if (!answer) co_return fail(answer.error());
  Session session{answer->master,
                  http::find_header(answer->stream.head().headers, "Mesos-Stream-Id")};
  if (session.stream_id.empty()) co_return fail("{} is not a Mesos master", session.master);
  co_return Subscription{std::move(session),
                         EventStream(std::move(answer->stream), kLargestMasterRecord)};
}

Task<Result<>> MasterClient::send(Session session, const SchedulerCall& call) {
  std::string encoded = dump_scheduler_call(session.framework, call);
  return send_encoded(std::move(session), std::move(encoded));
}

Task<Result<>> MasterClient::send_encoded(Session session, std::string call) {
  http::Request request = master_request(std::move(call), 30s);
  request.headers.emplace_back("Mesos-Stream-Id", session.stream_id);
  auto stream = co_await post(session.master, kSchedulerPath, std::move(request));
  if (!stream) co_return fail(stream.error());
  if (!stream->head().ok()) {
    const Error error = co_await master_refusal(session.master, std::move(*stream));
    co_return fail(error);
  }
  // Reading to the end lets the connection carry the next call.
  const auto rest = co_await stream->read_rest(kibibytes(64));
  if (!rest) co_return fail(rest.error());
  co_return Result<>();
}

Task<Result<Json>> MasterClient::call_operator_api(std::string type, AnswerSplitter::Take take,
                                                   Duration silence) {
  const Json body = Json::object({{"type", type}});
  auto answer = co_await ask_leader("/api/v1", body, silence);
  if (!answer) co_return fail(answer.error());
  AnswerSplitter splitter(kLargestMasterRecord, std::move(take));
  for (;;) {
    const auto bytes = co_await answer->stream.read();
    if (bytes && bytes->empty()) break;
    const Result<> fed = bytes ? splitter.feed(*bytes) : fail(bytes.error());
    if (!fed) co_return fail(fed.error(), "reading from {}", answer->master);
  }
  auto json = splitter.finish();
  if (!json || (*json)["type"].text() != type) {
    co_return fail("{} is not a Mesos master", answer->master);
  }
  co_return json;
}

Task<Result<std::vector<Agent>>> MasterClient::get_agents() {
  std::vector<Agent> agents;
  const AnswerSplitter::Take take = [&](std::string_view list, JsonView item) {
    if (list == "agents") agents.push_back(decode_registered_agent(item));
    if (list == "recovered_agents") agents.push_back(decode_agent_info(item));
  };
  const auto response = co_await call_operator_api("GET_AGENTS", take);
  if (!response) co_return fail(response.error());
  co_return agents;
}

Task<Result<AgentExecutors>> MasterClient::get_executors(FrameworkId framework) {
  AgentExecutors executors;
  const AnswerSplitter::Take take = [&](std::string_view list, JsonView item) {
    const JsonView info = item["executor_info"];
    if (list != "executors" || decode_id<FrameworkId>(info["framework_id"]) != framework) return;
    executors.emplace(decode_id<AgentId>(item["agent_id"]), executor_decoder_.decode(info));
  };
  const auto response = co_await call_operator_api("GET_EXECUTORS", take, kTimeToListExecutors);
  if (!response) co_return fail(response.error());
  co_return executors;
}

Task<Result<std::vector<MaintenanceWindow>>> MasterClient::get_maintenance_windows() {
  const AnswerSplitter::Take skip = [](std::string_view /*list*/, JsonView /*item*/) {};
  const auto response = co_await call_operator_api("GET_MAINTENANCE_SCHEDULE", skip);
  if (!response) co_return fail(response.error());
  co_return decode_maintenance_windows(*response);
}

// GET_STATE has both answers in one, but also every executor's data.
Task<Result<std::optional<FrameworkState>>> MasterClient::get_framework(FrameworkId framework) {
  std::optional<FrameworkState> found;
  const AnswerSplitter::Take take = [&](std::string_view list, JsonView item) {
    if (list == "frameworks" && decode_id<FrameworkId>(item["framework_info"]["id"]) == framework) {
      found = FrameworkState{.connected = item["connected"].boolean()};
    }
    if (list == "tasks" && found && decode_id<FrameworkId>(item["framework_id"]) == framework) {
      ++found->tasks;
    }
  };
  auto response = co_await call_operator_api("GET_FRAMEWORKS", take);
  if (response && found) response = co_await call_operator_api("GET_TASKS", take);
  if (!response) co_return fail(response.error());
  co_return found;
}

Task<Result<std::string>> MasterClient::get_version() {
  const AnswerSplitter::Take skip = [](std::string_view /*list*/, JsonView /*item*/) {};
  const auto response = co_await call_operator_api("GET_VERSION", skip);
  if (!response) co_return fail(response.error());
  co_return (*response)["get_version"]["version_info"]["version"].string();
}

Task<Result<StringMap>> MasterClient::get_flags() {
  StringMap flags;
  const AnswerSplitter::Take take = [&](std::string_view /*list*/, JsonView item) {
    flags[item["name"].string()] = item["value"].string();
  };
  const auto response = co_await call_operator_api("GET_FLAGS", take);
  if (!response) co_return fail(response.error());
  co_return flags;
}

// The master checks the login first, and then refuses the call, whose framework does not exist.
Task<Result<>> MasterClient::try_login() {
  const Json body = Json::object({{"type", "RECONCILE"},
                                  {"framework_id", encode_id(FrameworkId("nobody"))},
                                  {"reconcile", Json::object()}});
  const auto answer = co_await ask_leader(kSchedulerPath, body, 30s);
  if (!answer && !answer.error().is(Refusal::kBadRequest)) co_return fail(answer.error());
  co_return Result<>();
}

Task<Result<>> MasterClient::tear_down(FrameworkId framework) {
  const Json body = Json::object(
      {{"type", "TEARDOWN"}, {"teardown", Json::object({{"framework_id", encode_id(framework)}})}});
  const auto answer = co_await ask_leader("/api/v1", body, 30s);
  if (!answer) co_return fail(answer.error());
  co_return Result<>();
}

}  // namespace minion::mesos
