// minion-scheduler: the Mesos framework that places Kubernetes pods.
#include <csignal>

#include "common/base/process.h"
#include "common/base/strings.h"
#include "common/http/server.h"
#include "scheduler/commands/commands.h"
#include "scheduler/shell/address.h"
#include "scheduler/shell/payload.h"
#include "scheduler/shell/replica.h"

namespace minion::scheduler {
namespace {

http::Reply answer(const http::ServerRequest& request, const Payload& payload,
                   const Replica& replica) {
  if (request.path != payload.program_path && request.path != "/healthz") {
    return {404, "there is only /healthz and " + payload.program_path + "\n"};
  }
  if (request.method != "GET") {
    return {.status = 405, .body = "only GET and HEAD work\n", .headers = {{"Allow", "GET, HEAD"}}};
  }
  if (request.path == payload.program_path) {
    return {.content_type = "application/octet-stream", .file = payload.program};
  }
  const std::vector<std::string> problems = replica.problems();
  if (problems.empty()) return {200, "ok\n"};
  return {503, join(problems, "\n") + "\n"};
}

Result<> run(Options options) {
  const auto config = kube::load_kubeconfig(options.kubeconfig);
  if (!config) return fail(config.error());
  const auto addresses = choose_addresses(options);
  if (!addresses) return fail(addresses.error());
  const auto payload = load_payload(options, addresses->advertised);
  if (!payload) return fail(payload.error());
  options.settings.executor = payload->executor;

  Loop loop;
  Result<> outcome;
  Replica replica(loop, options, *config, addresses->advertised, [&](const Result<>& ending) {
    outcome = ending;
    loop.stop();
  });
  const SignalWatch signals(loop, {SIGINT, SIGTERM}, [&](int /*signal*/, pid_t /*sender*/) {
    log::info("stopping; the pods keep running");
    replica.stop();
  });
  const auto server = http::Server::listen(
      loop, addresses->listen_ip, options.port,
      [&](const http::ServerRequest& request) { return answer(request, *payload, replica); });
  if (!server) return fail("{}; give another --address or --port", server.error().message);
  log::info("minion-scheduler {} serves executor {} at http://{}{}", version(),
            payload->executor.id, addresses->advertised, payload->program_path);
  loop.run();
  return outcome;
}

int scheduler_main(const Arguments& arguments) {
  if (!arguments.empty() && !arguments.front().starts_with('-')) return dispatch(arguments);
  Options options;
  FlagSet flags("minion-scheduler", "",
                "Runs Kubernetes pods on a Mesos cluster, as its tasks. " + describe_commands());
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
