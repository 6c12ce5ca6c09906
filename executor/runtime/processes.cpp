#include "executor/runtime/processes.h"

#include <fcntl.h>
#include <pthread.h>
#include <sched.h>
#include <sys/socket.h>

#include <cerrno>

namespace minion::executor {
namespace {

struct SocketRequest {
  int network = -1;
  int family = 0;
  int socket = -1;
  int error = 0;
};

void* enter_and_open(void* argument) {
  auto& request = *static_cast<SocketRequest*>(argument);
  if (setns(request.network, CLONE_NEWNET) == 0) {
    request.socket = socket(request.family, SOCK_STREAM | SOCK_NONBLOCK | SOCK_CLOEXEC, 0);
  }
  request.error = errno;
  return nullptr;
}

}  // namespace

bool runs_in(pid_t pid, const std::string& cgroup) {
  if (pid <= 0 || cgroup.empty()) return false;
  const auto cgroups = read_file(fmt::format("/proc/{}/cgroup", pid));
  return cgroups && (cgroups->find(":" + cgroup + "\n") != std::string::npos ||
                     cgroups->find(":" + cgroup + "/") != std::string::npos);
}

Result<Fd> open_socket_in(pid_t pid, const std::string& cgroup, int family) {
  const auto network = open_file(fmt::format("/proc/{}/ns/net", pid), O_RDONLY);
  if (!network) return fail(network.error());
  if (!runs_in(pid, cgroup)) return fail("the pod's processes cannot be seen from here");

  // A short-lived thread enters the namespace, since the loop's thread might fail to leave it
  // again.
  SocketRequest request{network->get(), family};
  pthread_t thread{};
  errno = pthread_create(&thread, nullptr, enter_and_open, &request);
  if (errno != 0) return fail_errno("cannot start a thread");
  pthread_join(thread, nullptr);
  if (request.socket >= 0) return Fd(request.socket);
  errno = request.error;
  return fail_errno("cannot open a socket in the pod's network");
}

}  // namespace minion::executor
