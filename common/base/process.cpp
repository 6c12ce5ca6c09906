#include "common/base/process.h"

#include <malloc.h>
#include <nss.h>

#include <cerrno>
#include <csignal>
#include <cstdlib>

namespace minion {

int exit_code_for(const Error& error) {
  for (const int passing : {EAGAIN, EDQUOT, EIO, EMFILE, ENETUNREACH, ENFILE, ENOMEM, ENOSPC}) {
    if (error.is_errno(passing)) return kExitFailure;
  }
  return kExitMisconfigured;
}

void prepare_process() {
  // A static glibc crashes when it loads the host's other name-service modules, such as systemd's.
  __nss_configure_lookup("passwd", "files");
  __nss_configure_lookup("group", "files");
  __nss_configure_lookup("hosts", "files dns");
  // A peer that goes away is an error from write(), not the end of the process.
  std::signal(SIGPIPE, SIG_IGN);
  // malloc_trim() does not shrink the arena of a thread, so work in the background would leave it
  // at its largest.
  mallopt(M_ARENA_MAX, 1);
}

std::string_view version() {
  return MINION_VERSION;
}

std::string environment_variable(const std::string& name) {
  const char* const value = std::getenv(name.c_str());
  return value != nullptr ? value : "";
}

}  // namespace minion
