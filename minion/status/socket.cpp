#include "minion/status/socket.h"

#include <fcntl.h>
#include <sys/socket.h>
#include <sys/stat.h>
#include <sys/un.h>
#include <unistd.h>

#include <array>
#include <cerrno>
#include <cstdio>

#include "common/base/random.h"
#include "minion/status/instance.h"

namespace minion::status {
namespace {

constexpr std::size_t kMostReplies = 8;
constexpr Duration kLongestReplyTime = 10s;
constexpr Bytes kLongestReply = mebibytes(16);

std::string socket_directory(const std::string& runtime_dir) {
  return runtime_dir + "/status";
}

// Calls bind or connect. An address holds 107 bytes, so a longer path goes through /proc.
bool with_address(int (*call)(int, const sockaddr*, socklen_t), const Fd& socket,
                  const std::string& path) {
  sockaddr_un address{.sun_family = AF_UNIX};
  Fd directory;
  std::string short_path = path;
  if (path.size() >= sizeof address.sun_path) {
    directory.reset(::open(parent_path(path).c_str(), O_PATH | O_DIRECTORY | O_CLOEXEC));
    short_path = fmt::format("/proc/self/fd/{}/{}", directory.get(), base_name(path));
  }
  short_path.copy(address.sun_path, sizeof address.sun_path - 1);
  return call(socket.get(), reinterpret_cast<const sockaddr*>(&address), sizeof address) == 0;
}

ucred peer_of(const Fd& socket) {
  ucred peer{.uid = static_cast<uid_t>(-1)};
  socklen_t size = sizeof peer;
  getsockopt(socket.get(), SOL_SOCKET, SO_PEERCRED, &peer, &size);
  return peer;
}

Result<std::vector<std::string>> socket_paths(const std::string& directory) {
  std::vector<std::string> paths;
  const auto names = list_directory(directory);
  if (!names && names.error().is_errno(ENOENT)) return paths;
  if (!names) return fail(names.error());
  for (const auto& name : *names) {
    if (name.ends_with(".sock")) paths.push_back(directory + "/" + name);
  }
  return paths;
}

// It never waits: the kernel completes or refuses the connection, whatever the listener is doing.
Result<Fd> connect_to(const std::string& path) {
  Fd socket(::socket(AF_UNIX, SOCK_STREAM | SOCK_CLOEXEC | SOCK_NONBLOCK, 0));
  if (!socket || !with_address(connect, socket, path)) {
    return fail_errno("cannot connect to {}", path);
  }
  return socket;
}

bool is_abandoned(const Result<Fd>& connection) {
  return !connection &&
         (connection.error().is_errno(ECONNREFUSED) || connection.error().is_errno(ENOENT));
}

Result<Json> read_reply(const Fd& socket, Duration timeout) {
  const timeval limit{.tv_sec = timeout / 1s, .tv_usec = timeout % 1s / 1us};
  setsockopt(socket.get(), SOL_SOCKET, SO_RCVTIMEO, &limit, sizeof limit);
  fcntl(socket.get(), F_SETFL, 0);
  std::string text;
  std::array<char, 32 << 10> buffer;
  while (std::ssize(text) <= kLongestReply.count) {
    const ssize_t count = read(socket.get(), buffer.data(), buffer.size());
    if (count < 0 && errno == EINTR) continue;
    if (count < 0 && errno == EAGAIN) {
      return fail("it has not answered in {}; if it is stopped, send it SIGCONT",
                  format_duration(timeout));
    }
    if (count <= 0) break;
    text.append(buffer.data(), static_cast<std::size_t>(count));
  }
  auto reply = Json::parse(text);
  if (!reply) return fail("it gave no complete answer, and may be ending; ask again");
  if ((*reply)["formatVersion"].integer() != kFormatVersion) {
    return fail("it is of another version; ask with its own binary");
  }
  return reply;
}

}  // namespace

Server::Reply::Reply(Loop& loop, Fd client, std::string bytes)
    : socket(std::move(client)),
      unsent(std::move(bytes)),
      watch(loop, socket.get()),
      deadline(loop) {}

Result<std::unique_ptr<Server>> Server::open(Loop& loop, const std::string& runtime_dir,
                                             std::function<Json()> describe) {
  const std::string directory = socket_directory(runtime_dir);
  // This never removes a live minion's socket: no name is used twice, and a socket gets its name
  // only after it has begun to listen.
  for (const auto& path : socket_paths(directory).value_or(std::vector<std::string>())) {
    if (is_abandoned(connect_to(path))) unlink(path.c_str());
  }
  auto server = std::make_unique<Server>(loop, directory, std::move(describe));
  if (auto listening = server->listen(); !listening) {
    return fail("{}; give --runtime-dir a directory that this user can write to",
                listening.error().message);
  }
  server->keep_listening();
  return server;
}

Server::Server(Loop& loop, std::string directory, std::function<Json()> describe)
    : loop_(loop), directory_(std::move(directory)), describe_(std::move(describe)), check_(loop) {}

Server::~Server() {
  if (!path_.empty()) unlink(path_.c_str());
}

Result<> Server::listen() {
  if (auto made = make_directories(directory_); !made) return made;
  const std::string stem = directory_ + "/" + Random::from_entropy().hex(16);
  const std::string draft = stem + ".new";
  const std::string path = stem + ".sock";
  Fd socket(::socket(AF_UNIX, SOCK_STREAM | SOCK_CLOEXEC | SOCK_NONBLOCK, 0));
  if (!socket || !with_address(bind, socket, draft) || chmod(draft.c_str(), 0600) != 0 ||
      ::listen(socket.get(), SOMAXCONN) != 0 || std::rename(draft.c_str(), path.c_str()) != 0) {
    const Failure failure = fail_errno("cannot listen in {}", directory_);
    unlink(draft.c_str());
    return failure;
  }
  watch_.reset();
  listener_ = std::move(socket);
  path_ = path;
  watch_.emplace(loop_, listener_.get());
  return {};
}

// Every 2 s it makes the socket anew if someone has removed it, and resumes accepting if that was
// stopped because descriptors had run out.
void Server::keep_listening() {
  check_.after(2s, [this] { keep_listening(); });
  if (!path_exists(path_)) {
    if (const auto listening = listen(); !listening) warning_.report(listening.error().message);
  }
  watch_->on_readable([this] { accept_one(); });
}

void Server::accept_one() {
  Fd client(accept4(listener_.get(), nullptr, nullptr, SOCK_CLOEXEC | SOCK_NONBLOCK));
  if (!client) {
    if (errno == EAGAIN || errno == EINTR || errno == ECONNABORTED) return;
    warning_.report(fail_errno("cannot accept a status request").value().message);
    return watch_->on_readable(nullptr);
  }
  warning_.clear();
  const uid_t user = peer_of(client).uid;
  if (user != 0 && user != geteuid()) return;

  // The oldest reply is dropped, so clients that never read neither keep others out nor make memory
  // grow.
  if (replies_.size() == kMostReplies) replies_.pop_front();
  const auto reply = replies_.emplace(replies_.end(), loop_, std::move(client), describe_().dump());
  reply->deadline.after(kLongestReplyTime, [this, reply] { replies_.erase(reply); });
  send_some(reply);
}

void Server::send_some(Replies::iterator reply) {
  const ssize_t sent =
      send(reply->socket.get(), reply->unsent.data(), reply->unsent.size(), MSG_NOSIGNAL);
  const bool broken = sent < 0 && errno != EAGAIN && errno != EINTR;
  if (sent > 0) reply->unsent.erase(0, static_cast<std::size_t>(sent));
  if (broken || reply->unsent.empty()) {
    replies_.erase(reply);
  } else {
    reply->watch.on_writable([this, reply] { send_some(reply); });
  }
}

Result<std::vector<Json>> ask_instances(const std::string& runtime_dir, Duration timeout) {
  const auto paths = socket_paths(socket_directory(runtime_dir));
  if (!paths) return fail(paths.error());
  std::vector<Json> instances;
  for (const auto& path : *paths) {
    const auto connection = connect_to(path);
    if (is_abandoned(connection)) continue;
    if (!connection) {
      const bool denied = connection.error().is_errno(EACCES);
      instances.push_back(describe_unreachable(
          0, connection.error().message + (denied ? "; ask as root, or as its owner" : "")));
      continue;
    }
    auto reply = read_reply(*connection, timeout);
    instances.push_back(
        reply ? std::move(*reply)
              : describe_unreachable(peer_of(*connection).pid, reply.error().message));
  }
  return instances;
}

}  // namespace minion::status
