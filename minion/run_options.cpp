#include "minion/run_options.h"

#include "common/base/log.h"
#include "common/base/strings.h"

namespace minion {
namespace {

Result<Duration> parse_duration_from(Duration shortest, std::string_view text) {
  auto duration = parse_duration(text);
  if (!duration || (*duration >= shortest && *duration <= 24h)) return duration;
  return fail("{} is not from {} to 24h", text, format_duration(shortest));
}

Result<bool> asks_for_debugging(std::string_view verbosity) {
  const auto number = parse_integer(verbosity);
  if (number && *number >= 0) return *number >= 3;
  return fail("\"{}\" is not a whole number", printable(verbosity));
}

void add_limit_flags(FlagSet& flags, supervisor::Limits& limits) {
  const auto set_timeout = [&limits](std::string_view text) {
    return parse_duration_from(3s, text).map([&](Duration set) { limits.heartbeat_timeout = set; });
  };
  flags.add("heartbeat-timeout", "DURATION", format_duration(limits.heartbeat_timeout), set_timeout,
            "For how long a child may hang before it is replaced.");
  const auto set_delay = [&limits](std::string_view text) {
    return parse_duration_from(10ms, text).map([&](Duration set) {
      limits.longest_executor_delay = limits.longest_proxy_delay = set;
    });
  };
  flags.add("max-restart-delay", "DURATION", format_duration(limits.longest_proxy_delay), set_delay,
            "The longest wait before a failed child is restarted. Under Mesos the executor waits "
            "1s at most.");
}

}  // namespace

bool RunOptions::has_proxy_credentials() const {
  return !node().kubeconfig.empty() || !proxy.kubeconfig.empty() || node().needs_certificates();
}

void add_verbosity_flag(FlagSet& flags, std::string name, std::string help) {
  const auto set = [](std::string_view text) {
    return asks_for_debugging(text).map([](bool debugging) {
      if (debugging) log::set_level(log::Level::kDebug);
    });
  };
  flags.add(std::move(name), "N", "", set, std::move(help));
}

void add_flags(FlagSet& flags, RunOptions& options) {
  executor::add_flags(flags, options.executor);
  proxy::add_flags(flags, options.proxy);
  logrotate::add_flags(flags, options.logs);
  add_limit_flags(flags, options.limits);
  flags.add("run-proxy", options.run_proxy,
            "Runs the proxy, if it has a way to reach the API server.");
  flags.add("dry-run", options.dry_run, "Read the flags, and exit with 0 if they are well formed.");
  flags.add("daemonize", options.daemonize,
            "Goes into the background once the executor has started, and logs to minion.log.");
  flags.add("pid-file", options.pid_file, "A file to hold the supervisor's pid while it runs.");
  flags.add("path-override", options.path_override, "The children's PATH, in place of this one's.");
  add_verbosity_flag(flags, "v", "3 or more is the same as --log-level=debug.");
  flags.add(
      "proxy-logv", "N", "",
      [](std::string_view text) { return asks_for_debugging(text).map([](bool /*debugging*/) {}); },
      "Like --v, for the proxy alone.");
}

void tolerate_run_flags(FlagSet& flags) {
  RunOptions unused;
  FlagSet run_flags("minion run", "", "");
  add_flags(run_flags, unused);
  flags.tolerate(run_flags);
}

}  // namespace minion
