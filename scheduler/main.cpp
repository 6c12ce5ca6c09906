// minion-scheduler: the Mesos framework that places Kubernetes pods.
#include <csignal>

#include "common/base/heap_trimmer.h"
#include "common/base/process.h"
#include "common/base/stall_detector.h"
#include "scheduler/commands/commands.h"
#include "scheduler/web/port.h"

namespace minion::scheduler {
namespace {

Result<> run(Options options) {
  const auto config = kube::load_kubeconfig(options.kubeconfig);
  if (!config) return fail(config.error());
  if (auto usable = check_api_for_nodes(options, *config); !usable) return usable;
  if (options.issuer.trust_any_executor) {
    log::warning("whoever can reach an agent's port may be able to get its node's certificates");
  }
  const auto addresses = choose_addresses(options);
  if (!addresses) return fail(addresses.error());
  options.settings.control_hosts = look_up_control_hosts(options, *addresses, config->server);
  const auto payload = load_payload(options, addresses->advertised);
  if (!payload) return fail(payload.error());
  options.settings.executor = payload->executor;
  auto listener = http::open_listener(addresses->listen_ip, options.port);
  if (!listener) return fail("{}; give another --address or --port", listener.error().message);
  http::Certificates certificates(options.tls, {addresses->host()}, "the scheduler's port");

  Loop loop;
  HeapTrimmer trimmer(loop);
  Result<> outcome;
  Replica replica(loop, options, *config, {addresses->advertised, certificates},
                  [&](const Result<>& ending) {
                    outcome = ending;
                    loop.stop();
                  });
  const SignalWatch signals(loop, {SIGINT, SIGTERM}, [&](int /*signal*/, pid_t /*sender*/) {
    log::info("stopping; the pods keep running");
    replica.stop();
  });
  const Port port(loop, std::move(*listener), options, *config, *payload, certificates, replica);
  log::info("minion-scheduler {} serves executor {} at {}{}", version(), payload->executor.id,
            options.url_at(addresses->advertised), payload->program_path);
  const StallDetector stalls(loop);
  loop.run();
  return outcome;
}

int scheduler_main(const Arguments& arguments) {
  if (!arguments.empty() && !arguments.front().starts_with('-')) return dispatch(arguments);
  Options options;
  FlagSet flags("minion-scheduler", "",
                "Runs Kubernetes pods on a Mesos cluster, as its tasks. A command goes first, and "
                "has its own --help.");
  mention_commands(flags);
  add_flags(flags, options);
  if (const auto parsed = flags.parse_or_exit_code(arguments); !parsed) return parsed.error();
  if (const auto checked = check_options(options); !checked) {
    fmt::print(stderr, "minion-scheduler: {}\n", checked.error().message);
    return kExitUsage;
  }
  const auto outcome = run(std::move(options));
  if (!outcome) log::error("{}", outcome.error().message);
  return outcome ? 0 : kExitMisconfigured;
}

}  // namespace
}  // namespace minion::scheduler

int main(int argc, char** argv) {
  minion::prepare_process();
  return minion::scheduler::scheduler_main({argv + 1, argv + argc});
}
