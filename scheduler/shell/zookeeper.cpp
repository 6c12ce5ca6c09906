#include "scheduler/shell/zookeeper.h"

#include <poll.h>
#include <zookeeper/zookeeper.h>

#include <algorithm>
#include <cerrno>
#include <mutex>

#include "common/base/background.h"
#include "common/base/strings.h"

namespace minion::scheduler {
namespace {

constexpr auto kZooKeeperTimeout = 3'000ms;
constexpr std::string_view kContenderPrefix = "json.info_";

// Blocks, as the library does when it looks a name up.
class ZooKeeperSession {
 public:
  ZooKeeperSession(const std::string& server, const std::string& login)
      : handle_(zookeeper_init2(server.c_str(), nullptr, kZooKeeperTimeout.count(), nullptr,
                                nullptr, ZOO_NO_LOG_CLIENTENV, [](const char* /*message*/) {})) {
    if (handle_ == nullptr || login.empty()) return;
    zoo_add_auth(handle_, "digest", login.data(), static_cast<int>(login.size()), nullptr, nullptr);
  }
  ZooKeeperSession(const ZooKeeperSession&) = delete;
  ~ZooKeeperSession() {
    if (handle_ != nullptr) zookeeper_close(handle_);
  }

  Result<std::vector<std::string>> children(const std::string& path) {
    const auto done = [](int code, const String_vector* names, const void* self) {
      Answer& answer = answer_of(self, code);
      if (code == ZOK) answer.texts.assign(names->data, names->data + names->count);
    };
    return ask([&] { return zoo_aget_children(handle_, path.c_str(), 0, done, this); });
  }

  Result<std::string> content(const std::string& path) {
    const auto done = [](int code, const char* bytes, int size, const Stat*, const void* self) {
      answer_of(self, code).texts = {size > 0 ? std::string(bytes, bytes + size) : ""};
    };
    return ask([&] { return zoo_aget(handle_, path.c_str(), 0, done, this); })
        .map([](const auto& texts) { return texts.front(); });
  }

 private:
  struct Answer {
    int code = ZOK;
    std::vector<std::string> texts;
  };

  static Answer& answer_of(const void* self, int code) {
    return static_cast<const ZooKeeperSession*>(self)->answer_.emplace(Answer{code});
  }

  Result<std::vector<std::string>> ask(const std::function<int()>& send) {
    if (handle_ == nullptr) return fail("its name cannot be looked up");
    answer_.reset();
    int code = send();
    while (!answer_ && (code == ZOK || code == ZNOTHING)) code = exchange();
    if (answer_) code = answer_->code;
    if (code == ZOK) return answer_->texts;
    if (code == ZNONODE) return fail("there is no such path");
    return fail("{}",
                code == ZCONNECTIONLOSS ? "it refused or closed the connection" : zerror(code));
  }

  int exchange() {
    if (Clock::now() >= deadline_) return ZOPERATIONTIMEOUT;
    pollfd socket{};
    int interest = 0;
    timeval longest{};
    if (const int code = zookeeper_interest(handle_, &socket.fd, &interest, &longest)) return code;
    socket.events = static_cast<short>(((interest & ZOOKEEPER_READ) != 0 ? POLLIN : 0) |
                                       ((interest & ZOOKEEPER_WRITE) != 0 ? POLLOUT : 0));
    if (poll(&socket, 1, 200) <= 0) return ZNOTHING;
    const int broken = POLLERR | POLLHUP;
    return zookeeper_process(
        handle_, ((socket.revents & (POLLIN | broken)) != 0 ? ZOOKEEPER_READ : 0) |
                     ((socket.revents & (POLLOUT | broken)) != 0 ? ZOOKEEPER_WRITE : 0));
  }

  mutable std::optional<Answer> answer_;  // The library hands `this` back as a constant.
  TimePoint deadline_ = Clock::now() + kZooKeeperTimeout;
  zhandle_t* handle_;
};

// Each master has a node whose name ends in a number of ten digits. The lowest leads.
Result<mesos::MasterAddress> read_leader(const std::string& server, const MasterLocation& location,
                                         bool by_name) {
  ZooKeeperSession session(server, location.zookeeper_login);
  auto names = session.children(location.zookeeper_path);
  if (!names) return fail(names.error());
  std::erase_if(*names,
                [](const std::string& name) { return !name.starts_with(kContenderPrefix); });
  if (names->empty()) return fail("no master has registered there");
  const std::string& first = *std::min_element(names->begin(), names->end());
  const auto text = session.content(location.zookeeper_path + "/" + first);
  if (!text) return fail(text.error());
  const Json info = Json::parse(*text).value_or(Json());
  const JsonView address = info["address"];
  const bool named = address["hostname"] && (by_name || !address["ip"]);
  const auto parsed = mesos::parse_masters(
      fmt::format("{}:{}", address[named ? "hostname" : "ip"].text(), address["port"].integer()));
  if (!parsed) return fail("{} holds no master's address", printable(first));
  return parsed->front();
}

// The library would spend the whole timeout on one server that hangs, so it is given one server at
// a time.
Result<mesos::MasterAddress> ask_each_server(const MasterLocation& location, bool by_name) {
  // The single-threaded library has unguarded globals, and a cancelled look-up may still be
  // running.
  static std::mutex library;
  const std::lock_guard lock(library);
  std::vector<std::string> failures;
  for (const mesos::MasterAddress& server : location.hosts) {
    auto leader = read_leader(server.str(), location, by_name);
    if (leader) return leader;
    failures.push_back(fmt::format("{}: {}", server.str(), leader.error().message));
  }
  return fail("ZooKeeper names no leader under {} ({})", printable(location.zookeeper_path),
              join(failures, "; "));
}

}  // namespace

Task<Result<mesos::MasterAddress>> ask_zookeeper(Loop& loop, MasterLocation location,
                                                 bool by_name) {
  const auto leader = std::make_shared<mesos::MasterAddress>();
  auto asking = in_background(loop, [leader, location, by_name] {
    return ask_each_server(location, by_name).map([&](const auto& found) { *leader = found; });
  });
  const auto asked = co_await asking;
  if (!asked) co_return fail(asked.error());
  co_return *leader;
}

}  // namespace minion::scheduler
