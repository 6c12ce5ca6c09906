#include "common/base/log.h"
#include "executor/runtime/docker/docker.h"
#include "minion/commands.h"
#include "minion/doctor/checks.h"

namespace minion {

int doctor_command(const Arguments& arguments) {
  RunOptions options;
  bool json = false;
  FlagSet flags("minion doctor", "",
                "Checks that 'minion run' can work on this host with the same flags, and gives the "
                "remedy for each problem. It changes nothing. Exits with 1 on any error.");
  flags.add("json", json, "Prints {\"findings\": [...]}.");
  add_flags(flags, options);
  const auto parsed = flags.parse_or_exit_code(arguments);
  if (!parsed) return parsed.error();
  // Otherwise the clients would log warnings that repeat the findings.
  if (!parsed->given.contains("log-level")) log::set_level(log::Level::kError);

  DoctorReport report(json);
  const executor::RuntimeDiagnosis runtime =
      executor::docker::diagnose(options.executor.runtime, options.node().root_dir);
  for (const auto& check : runtime.checks) report.add(check.subject, {doctor::finding_of(check)});
  report.add("nftables", doctor::check_nftables(options));
  report.add("network", doctor::check_pod_network(options));
  report.add("static-pods", doctor::check_static_pods(options));
  report.add("image-logins", doctor::check_image_credentials(options));
  report.add("ports", doctor::check_ports(options));
  report.add("disk", doctor::check_disk(options, runtime));
  report.add("credentials", doctor::check_credentials(options));
  return report.finish();
}

}  // namespace minion
