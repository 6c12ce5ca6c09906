// `minion-scheduler init`.
#include "common/base/process.h"
#include "common/base/strings.h"
#include "scheduler/commands/commands.h"
#include "scheduler/doctor/checks.h"
#include "scheduler/init/steps.h"

namespace minion::scheduler {
namespace {

// Takes the scheduler's flags out of the command's, and adds those that every such cluster has.
Result<> complete_request(init::Request& request, const FlagSet::Parsed& parsed) {
  Options& options = request.options;
  if (const auto named = parsed.overrides.find("config");
      named != parsed.overrides.end() && named->second.back() != kSettingsFile) {
    return fail(
        "the scheduler's service reads only {}; put the settings there, or give them as flags",
        kSettingsFile);
  }
  if (!options.kubeconfig.empty() && options.kubeconfig != init::kSchedulerKubeconfig)
    return fail("init makes {} for the scheduler, so its kubeconfig cannot be another",
                init::kSchedulerKubeconfig);
  if (!request.join.empty() && !Ipv4::parse(request.join))
    return fail("--join \"{}\" is not an IPv4 address", printable(request.join));

  Options unused;
  FlagSet schedulers("", "", "");
  add_flags(schedulers, unused);
  for (const auto& [name, values] : parsed.overrides) {
    // A FlagSet's own three flags are this command's, and not settings.
    if (!schedulers.has(name) || FlagSet("", "", "").has(name)) continue;
    request.given[name] = name == "minion-arg" ? values : Arguments{values.back()};
  }
  const auto unless_given = [&](const char* flag, const char* value) {
    if (!parsed.given.contains(flag)) request.given[flag] = {value};
    return !parsed.given.contains(flag);
  };
  unless_given("kubeconfig", init::kSchedulerKubeconfig);
  options.kubeconfig = init::kSchedulerKubeconfig;
  // With an election from the start, another host can join at any time.
  if (unless_given("ha", "true")) options.ha = true;
  if (options.minion_kubeconfig.empty() && unless_given("issue-node-certificates", "true"))
    options.settings.issues_certificates = true;
  return check_options(options);
}

Result<> initialise(init::Host& host, init::Request request) {
  if (auto locked = host.lock(); !locked) return locked;
  say("Checking this host and the Mesos cluster");
  auto plan = init::make_plan(host, std::move(request));
  if (!plan) return fail("{}\nNothing has been changed.", plan.error().message);
  if (const auto done = init::carry_out(host, *plan); !done)
    return fail("{}\nOnce that is mended, run init again.", done.error().message);
  if (host.is_dry_run()) return {};

  say("");
  doctor::Survey survey(plan->options);
  DoctorReport report(false);
  doctor::run_all_checks(survey, report);
  say("");
  say(report.finish() == 0 ? "The cluster is up. To use it, as root:"
                           : "The cluster is up, with the problems above. To use it, as root:");
  say(fmt::format("    export KUBECONFIG={}", init::kAdminKubeconfig));
  say("    kubectl get nodes");
  return {};
}

}  // namespace

int init_command(const Arguments& arguments) {
  init::Request request;
  bool dry_run = false;
  Duration timeout = 5min;
  FlagSet flags("minion-scheduler init", "",
                "Makes this host the control plane of a cluster on Mesos, with kubeadm and Docker. "
                "It can be run again at any time, and overwrites no data or key. It also takes the "
                "scheduler's flags, and keeps them in /etc/minion/scheduler.yaml.");
  flags.add("dry-run", dry_run, "Makes the checks, and shows what it would do.");
  flags.add("timeout", timeout, "How long to wait for each part to come up.");
  flags.add("image-repository", request.cluster.image_repository,
            "Where the images of etcd, Kubernetes and CoreDNS are, in place of registry.k8s.io.");
  flags.add("service-cidr", request.cluster.service_cidr,
            "The Services' addresses, in place of 10.96.0.0/12. They cannot be changed later.");
  flags.add(
      "control-plane-endpoint", request.cluster.control_plane_endpoint,
      "The HOST or HOST:PORT that leads to any API server, for a control plane of several hosts.");
  flags.add("join", request.join,
            "The IP address of a host of the control plane, to add this host to it.");
  flags.add("address", request.options.address,
            "This host's IP address, in place of the one that reaches the master.");
  add_master_flags(flags, request.options);
  add_unlisted_flags(flags, request.options);
  const auto parsed = flags.parse_or_exit_code(with_installed_settings(arguments));
  if (!parsed) return parsed.error();
  if (const auto usable = complete_request(request, *parsed); !usable)
    return complain("init", usable.error(), kExitUsage);
  log::set_level(log::Level::kError);
  init::Host host(dry_run, timeout);
  const Result<> outcome = initialise(host, std::move(request));
  return outcome ? 0 : complain("init", outcome.error(), kExitFailure);
}

}  // namespace minion::scheduler
