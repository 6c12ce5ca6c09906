#include "scheduler/commands/operation.h"

#include <csignal>

#include "common/base/process.h"
#include "common/base/strings.h"
#include "common/base/within.h"
#include "scheduler/model/names.h"
#include "scheduler/web/port.h"

namespace minion::scheduler {
namespace {

Task<> wait_for(Wakeup& wakeup) {
  co_await wakeup.wait();
}

Json new_renewal(const mesos::ExecutorId& revision) {
  return revision.empty() ? Json()
                          : Json(fmt::format("{} {}", revision, format_time(WallClock::now(), 3)));
}

Failure no_scheduler(const std::string& name) {
  return fail("no scheduler named {} runs; start one, or check --scheduler-name", name);
}

}  // namespace

int Operation::run(std::string_view command, FlagSet& flags, Options& options,
                   const Arguments& arguments, const Work& work,
                   const ReadOperands& read_operands) {
  add_cluster_flags(flags, options);
  Options unused;
  FlagSet schedulers("", "", "");
  add_flags(schedulers, unused);
  flags.tolerate(schedulers);
  const auto parsed = flags.parse_or_exit_code(arguments);
  if (!parsed) return parsed.error();
  if (options.kubeconfig.empty()) options.kubeconfig = kubectls_kubeconfig();
  auto checked = read_operands ? read_operands(parsed->operands) : Result<>();
  if (checked) checked = check_cluster_options(options);
  if (!checked) return complain(command, checked.error(), kExitUsage);
  auto config = kube::load_kubeconfig(options.kubeconfig);
  if (!config) return complain(command, config.error(), kExitFailure);

  log::set_level(log::Level::kError);
  Loop loop;
  Operation operation(loop, std::move(*config), options.settings.scheduler_name);
  const Result<> outcome = run_until_done(loop, operation.carry_out(work(operation)));
  return outcome ? 0 : complain(command, outcome.error(), kExitFailure);
}

Task<Result<>> Operation::carry_out(Task<Result<>> work) {
  Wakeup interrupted;
  const SignalWatch signals(loop(), {SIGINT, SIGTERM, SIGHUP},
                            [&](int /*signal*/, pid_t /*sender*/) { interrupted.notify(); });
  auto working = unless(loop(), wait_for(interrupted), std::move(work));
  const std::optional<Result<>> outcome = co_await working;
  while (!asked_.empty()) co_await withdraw(*asked_.begin());
  co_return outcome.value_or(fail("interrupted"));
}

Task<Result<Leader>> Operation::last_leader() {
  const auto lease = co_await read_leader_lease(client_, scheduler_name_);
  if (!lease) co_return fail(lease.error());
  // Without a certificate to expect, the client would trust any server that the host's CAs have
  // signed.
  if (!*lease || (*lease)->certificate.empty()) co_return no_scheduler(scheduler_name_);
  co_return **lease;
}

Task<Result<Leader>> Operation::wait_for_leader() {
  // Long enough for a standby to take over from a leader that has crashed.
  constexpr Duration kLongestWait = 30s;
  std::optional<std::string> first_renewal;
  for (const TimePoint deadline = Clock::now() + kLongestWait;;) {
    const auto lease = co_await read_leader_lease(client_, scheduler_name_);
    if (!lease) co_return fail(lease.error());
    const Leader leader = lease->value_or(Leader());
    if (!first_renewal) first_renewal = leader.renewed;
    const bool alive = leader.renewed != *first_renewal;
    if (alive && !leader.executor.empty()) co_return leader;
    if (Clock::now() >= deadline) {
      if (alive) co_return fail("the scheduler at {} does not reach Mesos", leader.address);
      co_return no_scheduler(scheduler_name_);
    }
    co_await sleep(loop(), 250ms);
  }
}

// The kubeconfig's credentials go only to the holder of the certificate that the Lease shows.
Task<Result<Json>> Operation::ask_leader(std::string path, std::string server) {
  const auto leader = co_await last_leader();
  if (!leader) co_return fail(leader.error());
  const kube::Config& config = client_.config();
  http::Client client(loop(), {.tls = {.ca_pem = leader->certificate,
                                       .certificate_pem = config.tls.certificate_pem,
                                       .key_pem = config.tls.key_pem,
                                       .any_name = true}});
  const std::string address = server.empty() ? leader->address : server;
  http::Request request{.url = "https://" + address + path};
  // A token is sent only if there is no client certificate, since the scheduler could replay it.
  if (!config.token.empty() && config.tls.certificate_pem.empty()) {
    request.headers = {{"Authorization", "Bearer " + config.token}};
  }
  const auto answer = co_await client.send(request);
  if (!answer) {
    co_return fail("cannot reach the scheduler that led last, at {}: {}", printable(address),
                   answer.error().message);
  }
  if (!answer->ok()) co_return fail("{}", printable(trim(answer->body)));
  auto json = Json::parse(answer->body);
  if (!json || (*json)["formatVersion"].integer() != kStatusFormatVersion) {
    co_return fail("the scheduler at {} is of another release; ask with its own program",
                   printable(address));
  }
  co_return json;
}

Task<Result<>> Operation::for_each(std::string path, std::string query,
                                   std::function<void(JsonView)> take) {
  std::string token;
  do {
    const auto page = co_await client_.get(
        fmt::format("{}?{}limit=500&continue={}", path, query, http::escape(token)));
    if (!page) co_return fail(page.error(), "cannot list the {}", base_name(path));
    for (const JsonView object : (*page)["items"].items()) take(object);
    token = (*page)["metadata"]["continue"].string();
  } while (!token.empty());
  co_return Result<>();
}

Task<Result<std::vector<Node>>> Operation::our_nodes() {
  std::vector<Node> nodes;
  auto listing = for_each("/api/v1/nodes", "", [&](JsonView json) {
    Node node = decode_node(json);
    if (node.meta.annotation(kSchedulerAnnotation) == scheduler_name_) {
      nodes.push_back(std::move(node));
    }
  });
  const auto listed = co_await listing;
  if (!listed) co_return fail(listed.error());
  co_return nodes;
}

Task<Result<std::optional<Node>>> Operation::find_node(std::string name) {
  const auto json = co_await client_.get(kube::object_path("api/v1", "nodes", "", name));
  if (json) co_return decode_node(*json);
  if (json.error().is(kube::Reason::kNotFound)) co_return std::nullopt;
  co_return fail(json.error());
}

Task<Result<Json>> Operation::annotate(const std::string& node, Json annotations) {
  return client_.patch(
      kube::object_path("api/v1", "nodes", "", node), kube::PatchType::kMerge,
      Json::object({{"metadata", Json::object({{"annotations", std::move(annotations)}})}}));
}

Task<Result<>> Operation::ask_to_retire(std::string node, std::string_view condition,
                                        mesos::ExecutorId revision) {
  asked_.insert(node);
  const Json request = Json::object(
      {{kRetireAnnotation, condition}, {kRetireRenewedAnnotation, new_renewal(revision)}});
  const auto written = co_await annotate(node, request);
  if (written) co_return Result<>();
  if (!kube::is_transient(written.error())) asked_.erase(node);
  co_return fail(written.error(), "cannot annotate the Node {}", node);
}

Task<Result<Json>> Operation::renew(const std::string& node, const mesos::ExecutorId& revision) {
  return annotate(node, Json::object({{kRetireRenewedAnnotation, new_renewal(revision)}}));
}

// The scheduler may write the Node at the same time, to lift the cordon too or for another reason.
Task<> Operation::lift_cordon(Node node) {
  for (int tries = 0; tries < 5 && node.meta.annotation(kCordonAnnotation) == kCordonForUpgrade;
       ++tries) {
    const Json metadata =
        Json::object({{"resourceVersion", node.meta.resource_version},
                      {"annotations", Json::object({{kCordonAnnotation, Json()}})}});
    const Json patch =
        Json::object({{"metadata", metadata}, {"spec", Json::object({{"unschedulable", false}})}});
    const auto written = co_await client_.patch(
        kube::object_path("api/v1", "nodes", "", node.meta.name), kube::PatchType::kMerge, patch);
    if (written || !written.error().is(kube::Reason::kConflict)) co_return;
    auto fresh = co_await find_node(node.meta.name);
    if (!fresh || !*fresh) co_return;
    node = std::move(**fresh);
  }
}

Task<> Operation::withdraw(std::string node) {
  const Json removal =
      Json::object({{kRetireAnnotation, Json()}, {kRetireRenewedAnnotation, Json()}});
  const auto written = co_await annotate(node, removal);
  asked_.erase(node);
  if (written) co_await lift_cordon(decode_node(*written));
  if (written || written.error().is(kube::Reason::kNotFound)) co_return;
  say(fmt::format("{}: the request stands ({}); take it back with `kubectl annotate node {} {}-`",
                  node, written.error().message, node, kRetireAnnotation));
}

std::string kubectls_kubeconfig() {
  const std::string named = environment_variable("KUBECONFIG");
  const std::string usual = environment_variable("HOME") + "/.kube/config";
  if (!named.empty()) return named.find(':') == std::string::npos ? named : "";
  return path_exists(usual) ? usual : "";
}

Arguments with_installed_settings(Arguments arguments) {
  // A --config among the arguments comes later, and so wins.
  if (path_exists(kSettingsFile) && environment_variable("MINION_CONFIG").empty())
    arguments.insert(arguments.begin(), fmt::format("--config={}", kSettingsFile));
  return arguments;
}

int complain(std::string_view command, const Error& error, int exit_code) {
  fmt::print(stderr, "minion-scheduler {}: {}\n", command, error.message);
  return exit_code;
}

void say(const std::string& line) {
  // Not fmt::print, which throws when the reader of a pipe has left.
  std::puts(printable(line, 2000).c_str());
  std::fflush(stdout);
}

}  // namespace minion::scheduler
