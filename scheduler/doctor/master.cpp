// Whether a master leads, and lets the framework do its work.
#include <algorithm>

#include "common/base/strings.h"
#include "scheduler/doctor/acls.h"
#include "scheduler/doctor/checks.h"
#include "scheduler/model/version.h"

namespace minion::scheduler::doctor {
namespace {

Finding refused_by_master(const Error& error) {
  return problem(Error{with_remedy(error)});
}

void check_role_list(const std::string& listed, const mesos::Roles& ours, Findings& findings) {
  if (listed.empty()) return;
  mesos::Roles all = parse_roles(listed);
  mesos::Roles missing;
  for (const std::string& role : ours) {
    if (role != mesos::kUnreserved && std::ranges::count(all, role) == 0) missing.push_back(role);
  }
  if (missing.empty()) return;
  findings.push_back(
      problem(fmt::format("the master's --roles lacks {}", join(missing, ", ")),
              fmt::format("start the masters with --roles={},{}, or change --mesos-framework-roles",
                          join(all, ","), join(missing, ","))));
}

void check_acls(const Options& options, StringMap& flags, Findings& findings) {
  const Acls acls(flags["acls"]);
  const auto need = [&](const char* action, const std::string& principal, const char* kind,
                        const std::string& object) {
    if (acls.allows(action, principal, object)) return;
    const Json who = principal.empty() ? Json::object({{"type", "ANY"}})
                                       : Json::object({{"values", Json::array({principal})}});
    const Json acl = Json::object(
        {{"principals", who}, {kind, Json::object({{"values", Json::array({object})}})}});
    findings.push_back(problem(
        fmt::format("the master's ACLs deny {} for \"{}\" to {}", action, object,
                    principal.empty() ? "a caller without a principal" : principal),
        fmt::format("put {} first in the list \"{}\" of the masters' --acls", acl.dump(), action)));
  };
  const std::string& principal = options.masters.credentials.principal;
  // The operator API knows who calls it only if it asks for a login.
  const std::string viewer = flags["authenticate_http_readwrite"] == "true" ? principal : "";
  for (const std::string& role : options.settings.framework_roles) {
    need("register_frameworks", principal, "roles", role);
    if (role != mesos::kUnreserved) need("view_roles", viewer, "roles", role);
  }
  need("run_tasks", principal, "users", options.mesos_user);
  need("view_frameworks", viewer, "users", options.mesos_user);
  need("view_executors", viewer, "users", options.mesos_user);
}

void check_master_flags(Survey& survey, Findings& findings) {
  const Options& options = survey.options();
  auto flags = wait_for(survey.loop(), survey.master().get_flags());
  if (!flags) {
    return findings.push_back(
        warning(fmt::format("its roles and ACLs cannot be checked: {}", flags.error().message),
                "allow view_flags in the masters' --acls"));
  }
  check_role_list((*flags)["roles"], options.settings.framework_roles, findings);
  if (options.mesos_user == "root" && (*flags)["root_submissions"] == "false") {
    findings.push_back(problem("the master refuses frameworks that run tasks as root",
                               "start the masters with --root_submissions=true"));
  }
  if ((*flags)["authorizers"] == "local") {
    check_acls(options, *flags, findings);
  } else {
    findings.push_back(found(Verdict::kSkipped, "the rules of its authorizer {} cannot be read",
                             (*flags)["authorizers"]));
  }
}

}  // namespace

Findings check_master(Survey& survey) {
  if (!survey.agents()) return {refused_by_master(survey.agents().error())};
  const auto version = wait_for(survey.loop(), survey.master().get_version());
  if (!version) return {refused_by_master(version.error())};
  const std::string leader = survey.master().leader();

  Findings findings;
  if (Release::parse(*version) < kOldestMesos) {
    findings.push_back(problem(fmt::format("the master runs Mesos {}", *version),
                               "upgrade the masters to Mesos 1.10 or later, or to Clusterd"));
  }
  check_master_flags(survey, findings);
  if (const auto login = wait_for(survey.loop(), survey.master().try_login()); !login)
    findings.push_back(refused_by_master(login.error()));
  return or_else_ok(
      findings, fmt::format("{} leads, runs Mesos {}, and allows the roles {}", leader, *version,
                            join(survey.options().settings.framework_roles, ",")));
}

}  // namespace minion::scheduler::doctor
