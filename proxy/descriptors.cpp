#include "proxy/descriptors.h"

#include <sys/resource.h>

#include <cerrno>

namespace minion::proxy {
namespace {

constexpr rlim_t kReservedDescriptors = 32;

}  // namespace

// The kernel gives out the lowest free number, so the highest are the reserve.
Fd unless_reserved(Fd descriptor) {
  if (!descriptor) return descriptor;
  rlimit limit{};
  getrlimit(RLIMIT_NOFILE, &limit);
  if (static_cast<rlim_t>(descriptor.get()) + kReservedDescriptors >= limit.rlim_cur) {
    descriptor.reset();
    errno = EMFILE;
  }
  return descriptor;
}

}  // namespace minion::proxy
