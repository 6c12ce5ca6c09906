// `minion-scheduler doctor`.
#include "common/base/process.h"
#include "scheduler/commands/commands.h"
#include "scheduler/doctor/checks.h"

namespace minion::scheduler {

int doctor_command(const Arguments& arguments) {
  Options options;
  bool json = false;
  FlagSet flags("minion-scheduler doctor", "",
                "Checks that pods can run on this cluster, and gives the remedy for each problem. "
                "It takes the scheduler's flags, reads /etc/minion/scheduler.yaml unless --config "
                "names another file, and changes nothing. Exits with 1 on any error.");
  flags.add("json", json, "Prints {\"findings\": [...]}.");
  add_cluster_flags(flags, options);
  add_master_flags(flags, options);
  add_unlisted_flags(flags, options);
  const auto parsed = flags.parse_or_exit_code(with_installed_settings(arguments));
  if (!parsed) return parsed.error();
  if (options.kubeconfig.empty()) options.kubeconfig = kubectls_kubeconfig();
  if (const auto checked = check_options(options); !checked)
    return complain("doctor", checked.error(), kExitUsage);
  // Otherwise the clients would log warnings that repeat the findings.
  log::set_level(log::Level::kError);
  doctor::Survey survey(std::move(options));
  DoctorReport report(json);
  doctor::run_all_checks(survey, report);
  return report.finish();
}

}  // namespace minion::scheduler
