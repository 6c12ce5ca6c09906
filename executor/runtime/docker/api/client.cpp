#include "executor/runtime/docker/api/client.h"

#include <sys/un.h>

#include <algorithm>

#include "common/base/encoding.h"
#include "common/base/json_stream.h"
#include "common/base/strings.h"
#include "common/base/within.h"
#include "executor/runtime/docker/api/pull_progress.h"

namespace minion::executor::docker::api {
namespace {

constexpr std::string_view kOldestVersion = "1.41";  // Docker 20.10, the first with cgroup v2.
constexpr Bytes kLongestLine = mebibytes(1);
// Docker does one thing at a time to a container, and is slow when many start together.
constexpr Duration kCallTimeout = 2min;

std::vector<std::int64_t> version_numbers(std::string_view version) {
  std::vector<std::int64_t> numbers;
  for (const auto& part : split(version, '.')) numbers.push_back(parse_integer(part).value_or(0));
  return numbers;
}

// The oldest version that both sides speak, since that is the nearest to what we were tested on.
Result<std::string> agree_on_version(JsonView server) {
  if (server["ApiVersion"].text().empty()) return fail("what answers there is not Docker");
  const auto oldest = version_numbers(kOldestVersion);
  if (version_numbers(server["ApiVersion"].text()) < oldest) {
    return fail(Error{fmt::format("Docker {} is too old; install 20.10 or later",
                                  printable(server["Version"].text())),
                      code_of(Refusal::kOther)});
  }
  const std::string_view minimum = server["MinAPIVersion"].text();
  return std::string(version_numbers(minimum) > oldest ? minimum : kOldestVersion);
}

Failure refusal(const http::Response& response) {
  const auto body = Json::parse(response.body);
  std::string_view message = trim(response.body);
  if (body && (*body)["message"]) message = (*body)["message"].text();
  const std::error_code code = code_of(decode_refusal(response.status));
  if (message.empty()) return fail(Error{fmt::format("HTTP {}", response.status), code});
  return fail(Error{printable(message, 2048), code});
}

bool refused_with(const Result<Json>& result, Refusal refusal) {
  return !result && result.error().is(refusal);
}

Result<> without_value(const Result<Json>& result) {
  return result ? Result<>() : fail(result.error());
}

std::string container_path(std::string_view container, std::string_view rest) {
  return fmt::format("/containers/{}{}", http::escape(container), rest);
}

// Given a name with no tag, Docker pulls every tag that there is.
std::string with_tag(std::string name) {
  const bool has_one = name.find_first_of(":@", name.rfind('/') + 1) != std::string::npos;
  return has_one ? name : name + ":latest";
}

}  // namespace

Result<std::string> socket_path(std::string_view endpoint) {
  constexpr std::string_view kScheme = "unix://";
  const std::string_view path = endpoint.substr(endpoint.starts_with(kScheme) ? kScheme.size() : 0);
  if (!path.starts_with('/')) {
    return fail("\"{}\" is not the socket of a Docker on this host; write it as unix:///PATH",
                printable(endpoint));
  }
  if (path.size() >= sizeof(sockaddr_un::sun_path)) {
    return fail("{} is too long for a socket; reach it through a shorter link", printable(path));
  }
  return std::string(path);
}

std::string auth_header(const RegistryCredential& credential) {
  Json json = Json::object({{"username", credential.username}, {"password", credential.password}});
  json.set_unless_empty("identitytoken", credential.identity_token);
  std::string header = base64_encode(json.dump());
  std::replace(header.begin(), header.end(), '+', '-');
  std::replace(header.begin(), header.end(), '/', '_');
  return header;
}

Task<Result<Event>> Events::next() {
  const auto line = co_await stream_.read_line(kLongestLine);
  if (!line) co_return fail(line.error(), "following events");
  if (line->empty()) co_return fail("it ended the stream of events");
  const auto json = Json::parse(*line);
  if (!json) co_return fail(json.error(), "reading an event");
  co_return decode_event(*json);
}

Client::Client(Loop& loop, std::string socket)
    : loop_(loop),
      socket_(std::move(socket)),
      http_(loop, {.unix_socket = socket_}),
      version_(kOldestVersion) {}

http::Request Client::request(std::string method, std::string_view path) const {
  return {.method = std::move(method),
          .url = fmt::format("http://docker/v{}{}", version_, path),
          .timeout = kCallTimeout};
}

Task<Result<Json>> Client::call(http::Request request) {
  const auto response = co_await http_.send(std::move(request));
  if (!response) co_return fail(response.error());
  if (response->status == 204 || response->status == 304) co_return Json();
  if (!response->ok()) co_return refusal(*response);
  auto body = Json::parse(response->body);
  if (!body) co_return fail(body.error(), "reading Docker's answer");
  co_return body;
}

Task<Result<http::Stream>> Client::open(http::Request request) {
  auto stream = co_await http_.open(std::move(request));
  if (!stream || stream->head().ok()) co_return stream;
  const auto response = co_await stream->read_rest(kLongestLine);
  if (!response) co_return fail(response.error());
  co_return refusal(*response);
}

Task<Result<http::ClientConnection>> Client::open_connection(http::Request request) {
  request.max_body = kLongestLine;
  auto connection = co_await http_.open_connection(std::move(request));
  if (!connection) co_return fail(connection.error(), "Docker");
  const http::Response& response = connection->response();
  if (!response.ok() && response.status != 101) co_return refusal(response);
  co_return connection;
}

// The status is sent before the work is done, so a failure comes as a line of a 200.
Task<Result<>> Client::follow_progress(http::Request request) {
  request.timeout = 0s;
  auto opening = within(loop_, kCallTimeout, open(std::move(request)));
  auto opened = co_await opening;
  if (!opened) co_return fail("Docker did not answer for {}", format_duration(kCallTimeout));
  Result<http::Stream>& stream = *opened;
  if (!stream) co_return fail(stream.error());
  for (PullProgress progress(loop_.now());;) {
    const Duration left = progress.deadline(last_download_) - loop_.now();
    if (left <= 0s) co_return fail("{}", progress.describe_stall());
    auto reading = within(loop_, left, stream->read_line(kLongestLine));
    const auto read = co_await reading;
    if (!read) continue;
    const Result<std::string>& line = *read;
    if (!line) co_return fail(line.error());
    if (line->empty()) co_return Result<>();
    const auto json = Json::parse(*line);
    if (!json) co_return fail(json.error(), "reading Docker's progress");
    progress.add(*json, loop_.now());
    if ((*json)["status"].text() == "Downloading") last_download_ = loop_.now();
    const std::string error = (*json)["errorDetail"]["message"].string((*json)["error"].text());
    if (error.empty()) continue;
    Error cause{printable(error, 2048), code_of(Refusal::kOther)};
    co_return fail(std::move(cause));
  }
}

Task<Result<Info>> Client::connect() {
  http::Request unversioned{.url = "http://docker/version"};
  const auto server = co_await call(std::move(unversioned));
  if (!server) co_return fail(server.error());
  const auto version = agree_on_version(*server);
  if (!version) co_return fail(version.error());
  version_ = *version;
  drops_log_newlines_ = (*server)["ApiVersion"].text() == kOldestVersion;

  const auto json = co_await call(request("GET", "/info"));
  if (!json) co_return fail(json.error());
  co_return decode_info(*json);
}

Task<Result<std::optional<Image>>> Client::find_image(std::string name) {
  const auto json = co_await call(request("GET", "/images/" + http::escape(name) + "/json"));
  if (refused_with(json, Refusal::kNotFound)) co_return std::nullopt;
  if (!json) co_return fail(json.error());
  co_return decode_image(*json);
}

Task<Result<>> Client::pull_image(std::string name, RegistryCredential credential) {
  http::Request post = request("POST", "/images/create?fromImage=" + http::escape(with_tag(name)));
  if (!credential.server.empty())
    post.headers.emplace_back("X-Registry-Auth", auth_header(credential));
  Result<> pulled;
  // Docker pulls a digest that it knows without asking the registry, and so with any login.
  if (name.find('@') != std::string::npos) {
    http::Request get = request("GET", "/distribution/" + http::escape(name) + "/json");
    get.headers = post.headers;
    const auto manifest = co_await call(std::move(get));
    if (!manifest) pulled = fail(manifest.error());
  }
  if (pulled) pulled = co_await follow_progress(std::move(post));
  if (!pulled) pulled.error().message = without_secrets(pulled.error().message, credential);
  co_return pulled;
}

Task<Result<>> Client::import_image(std::string name, std::string archive) {
  http::Request post = request("POST", "/images/create?fromSrc=-&repo=" + http::escape(name));
  post.headers = {{"Content-Type", "application/x-tar"}};
  post.body = std::move(archive);
  return follow_progress(std::move(post));
}

Task<Result<std::optional<Network>>> Client::find_network(std::string name) {
  const auto json = co_await call(request("GET", "/networks/" + http::escape(name)));
  if (refused_with(json, Refusal::kNotFound)) co_return std::nullopt;
  if (!json) co_return fail(json.error());
  co_return decode_network(*json);
}

Task<Result<>> Client::remove_network(std::string id) {
  const auto json = co_await call(request("DELETE", "/networks/" + http::escape(id)));
  if (refused_with(json, Refusal::kNotFound)) co_return Result<>();
  co_return without_value(json);
}

Task<Result<std::vector<ContainerSummary>>> Client::list(std::vector<std::string> labels,
                                                         IsWanted is_wanted) {
  const std::string filters = http::escape(Json().set("label", labels).dump());
  http::Request get = request("GET", "/containers/json?all=1&filters=" + filters);
  get.timeout = 30s;  // A list waits for no container, so silence means that Docker hangs.
  auto stream = co_await open(std::move(get));
  if (!stream) co_return fail(stream.error());
  std::vector<ContainerSummary> listed;
  bool complete = false;
  const auto on_document = [&](JsonView) { complete = true; };
  const auto on_item = [&](JsonView item) {
    if (!is_wanted || is_wanted(item["Id"].text(), item["State"].text()))
      listed.push_back(decode_summary(item));
  };
  JsonStream decoder({.on_document = on_document, .on_item = on_item});
  for (;;) {
    const auto bytes = co_await stream->read();
    if (!bytes) co_return fail(bytes.error());
    if (bytes->empty()) break;
    if (const auto fed = decoder.feed(*bytes); !fed)
      co_return fail(fed.error(), "reading Docker's answer");
  }
  if (!complete) co_return fail("reading Docker's answer: it is cut short");
  co_return listed;
}

Task<Result<std::optional<ContainerDetails>>> Client::inspect(std::string container) {
  const auto json = co_await call(request("GET", container_path(container, "/json")));
  if (refused_with(json, Refusal::kNotFound)) co_return std::nullopt;
  if (!json) co_return fail(json.error());
  co_return decode_details(*json);
}

Task<Result<std::string>> Client::create(std::string name, CreateRequest config) {
  http::Request post = request("POST", "/containers/create?name=" + http::escape(name));
  post.headers.emplace_back("Content-Type", "application/json");
  post.body = encode(config).dump();
  const auto json = co_await call(std::move(post));
  if (!json) co_return fail(json.error());
  co_return (*json)["Id"].string();
}

Task<Result<>> Client::start(std::string container) {
  const auto json = co_await call(request("POST", container_path(container, "/start")));
  co_return without_value(json);
}

Task<Result<>> Client::update(std::string container, Resources resources) {
  http::Request post = request("POST", container_path(container, "/update"));
  post.headers.emplace_back("Content-Type", "application/json");
  post.body = encode(resources).dump();
  const auto json = co_await call(std::move(post));
  co_return without_value(json);
}

Task<Result<>> Client::stop(std::string container, std::chrono::seconds grace) {
  http::Request post =
      request("POST", container_path(container, fmt::format("/stop?t={}", grace.count())));
  post.timeout += grace;
  const auto json = co_await call(std::move(post));
  if (refused_with(json, Refusal::kNotFound)) co_return Result<>();
  co_return without_value(json);
}

Task<Result<>> Client::remove(std::string container) {
  // A conflict is an earlier removal that is still under way.
  for (Duration pause = 50ms;; pause *= 2) {
    const auto json = co_await call(request("DELETE", container_path(container, "?force=1&v=1")));
    if (refused_with(json, Refusal::kNotFound)) co_return Result<>();
    if (!refused_with(json, Refusal::kConflict) || pause > 10s) co_return without_value(json);
    co_await sleep(loop_, pause);
  }
}

Task<Result<std::optional<std::string>>> Client::archive(std::string container, std::string path,
                                                         Bytes largest) {
  for (bool resolved = false;; resolved = true) {
    http::Request get =
        request("GET", container_path(container, "/archive?path=" + http::escape(path)));
    get.max_body = largest;
    auto response = co_await http_.send(std::move(get));
    if (!response) co_return fail(response.error());
    if (response->status == 404) co_return std::nullopt;
    if (!response->ok()) co_return refusal(*response);
    // Docker archives a link as it is, and says where the whole chain of links ends.
    const auto stat =
        base64_decode(http::find_header(response->headers, "X-Docker-Container-Path-Stat"))
            .and_then(Json::parse);
    if (!stat) co_return fail(stat.error(), "reading Docker's answer");
    path = (*stat)["linkTarget"].string();
    if (path.empty() || resolved) co_return std::move(response->body);
  }
}

Task<Result<Events>> Client::events(std::vector<std::string> labels,
                                    std::vector<std::string> actions) {
  Json filters;
  filters.set("type", Json().push("container")).set("label", labels).set("event", actions);
  http::Request get = request("GET", "/events?filters=" + http::escape(filters.dump()));
  get.timeout = 0s;
  auto stream = co_await open(std::move(get));
  if (!stream) co_return fail(stream.error());
  co_return Events(std::move(*stream));
}

}  // namespace minion::executor::docker::api
