// `minion-scheduler renew`, which minion-renew.timer runs each day.
#include <algorithm>

#include "common/base/process.h"
#include "scheduler/commands/commands.h"
#include "scheduler/commands/operation.h"
#include "scheduler/init/certificates.h"
#include "scheduler/init/static_pods.h"

namespace minion::scheduler {
namespace {

// This follows from the files and the containers, so a run that was cut short loses no restart.
Result<> restart_outdated_pods(init::Host& host, const init::Record& record) {
  for (const init::StaticPod& pod : init::kStaticPods) {
    auto done = init::restart_if_outdated(host, pod).and_then([&](bool restarted) {
      return restarted ? init::wait_until_healthy(host, record, pod) : Result<>();
    });
    if (!done) return done;
  }
  return {};
}

Result<> renew(init::Host& host, init::Renewal which) {
  const auto record = host.lock().and_then(init::read_record);
  if (!record) return fail(record.error());
  if (!*record || !(*record)->applied)
    return fail("`minion-scheduler init` has not made a control plane on this host");
  const auto version =
      init::check_shared_keys().and_then([&] { return init::find_kubeadm_version(host); });
  if (!version) return fail(version.error());
  // A kubeadm refuses the settings of a release far from its own, although certificates are alike.
  const init::Kubeadm kubeadm(host, **record,
                              Json((*record)->applied).set("kubernetesVersion", *version));
  return init::renew_certificates(host, kubeadm, which)
      .and_then([&] { return restart_outdated_pods(host, **record); })
      .map([] {
        const http::Credentials all = init::read_certificates();
        if (!all.empty())
          say("First, " +
              std::ranges::min(all, {}, &http::Credential::expiry).describe(WallClock::now()) +
              ".");
      });
}

}  // namespace

int renew_command(const Arguments& arguments) {
  bool all = false;
  bool dry_run = false;
  Duration timeout = 5min;
  FlagSet flags(
      "minion-scheduler renew", "",
      "Has kubeadm renew the certificates and logins that init made on this host, once half "
      "of their life is over. Then it restarts the parts of the control plane that use them.");
  flags.add("all", all, "Renews them whatever their age.");
  flags.add("dry-run", dry_run, "Shows what it would renew.");
  flags.add("timeout", timeout, "How long to wait for each part to come back.");
  if (const auto parsed = flags.parse_or_exit_code(arguments); !parsed) return parsed.error();
  init::Host host(dry_run, timeout);
  const Result<> outcome = renew(host, all ? init::Renewal::kAll : init::Renewal::kPastHalfLife);
  return outcome ? 0 : complain("renew", outcome.error(), kExitFailure);
}

}  // namespace minion::scheduler
