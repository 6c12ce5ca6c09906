#include "minion/run_options.h"

namespace minion {
namespace {

Result<Duration> parse_duration_from(Duration shortest, std::string_view text) {
  auto duration = parse_duration(text);
  if (!duration || (*duration >= shortest && *duration <= 24h)) return duration;
  return fail("{} is not from {} to 24h", text, format_duration(shortest));
}

void add_timeout_flags(FlagSet& flags, supervisor::Timeouts& timeouts) {
  const auto set_timeout = [&timeouts](std::string_view text) {
    return parse_duration_from(3s, text).map(
        [&](Duration set) { timeouts.heartbeat_timeout = set; });
  };
  flags.add("heartbeat-timeout", "DURATION", format_duration(timeouts.heartbeat_timeout),
            set_timeout, "For how long a child may hang before it is replaced.");
  const auto set_delay = [&timeouts](std::string_view text) {
    return parse_duration_from(10ms, text).map([&](Duration set) {
      timeouts.longest_executor_delay = timeouts.longest_proxy_delay = set;
    });
  };
  flags.add("max-restart-delay", "DURATION", format_duration(timeouts.longest_proxy_delay),
            set_delay,
            "The longest wait before a failed child is restarted. Under Mesos the executor waits "
            "1s at most.");
}

}  // namespace

bool RunOptions::has_proxy_credentials() const {
  return !node().kubeconfig.empty() || !proxy.kubeconfig.empty() || node().needs_certificates();
}

void add_flags(FlagSet& flags, RunOptions& options) {
  executor::add_flags(flags, options.executor);
  proxy::add_flags(flags, options.proxy);
  logrotate::add_flags(flags, options.logs);
  add_timeout_flags(flags, options.timeouts);
  flags.add("run-proxy", options.run_proxy,
            "Runs the proxy, if it has a way to reach the API server.");
  flags.add("dry-run", options.dry_run, "Read the flags, and exit with 0 if they are well formed.");
  flags.add("daemonize", options.daemonize,
            "Goes into the background once the executor has started, and logs to minion.log.");
  flags.add("pid-file", options.pid_file, "A file to hold the supervisor's pid while it runs.");
  flags.add("path-override", options.path_override, "The children's PATH, in place of this one's.");
}

void tolerate_run_flags(FlagSet& flags) {
  RunOptions unused;
  FlagSet run_flags("minion run", "", "");
  add_flags(run_flags, unused);
  flags.tolerate(run_flags);
}

}  // namespace minion
