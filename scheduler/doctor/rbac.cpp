// Whether the scheduler, the nodes and the gateways have each right that our RBAC files give them.
// The API server is asked about the rights, so it does not matter which roles grant them.
#include <algorithm>

#include "common/base/strings.h"
#include "common/kube/access.h"
#include "scheduler/doctor/checks.h"
#include "scheduler/model/manifests.h"

namespace minion::scheduler::doctor {
namespace {

constexpr std::string_view kSchedulerUser = "minion-scheduler";
constexpr std::string_view kNodesGroup = "system:nodes";

struct Right {
  std::string text;  // "list pods"
  Json spec;         // The part of a SubjectAccessReview that names it.
};

Right resource_right(const std::string& verb, const std::string& group, const std::string& resource,
                     const std::string& ns = "", const std::string& name = "") {
  const std::vector<std::string> parts = split(resource, '/');
  const Json attributes = Json::object({{"verb", verb},
                                        {"group", group},
                                        {"resource", parts[0]},
                                        {"subresource", parts.size() > 1 ? parts[1] : ""},
                                        {"namespace", ns},
                                        {"name", name}});
  return {fmt::format("{} {}{}{}", verb, resource, name.empty() ? "" : " " + name,
                      ns.empty() ? "" : " in " + ns),
          Json::object({{"resourceAttributes", attributes}})};
}

void add_rights_of_rule(JsonView rule, const std::string& ns, std::vector<Right>& rights) {
  std::vector<std::string> names = rule["resourceNames"].strings();
  if (names.empty()) names.emplace_back();
  for (const std::string& verb : rule["verbs"].strings()) {
    for (const std::string& path : rule["nonResourceURLs"].strings()) {
      const Json attributes = Json::object({{"verb", verb}, {"path", path}});
      rights.push_back({verb + " " + path, Json::object({{"nonResourceAttributes", attributes}})});
    }
    for (const std::string& resource : rule["resources"].strings()) {
      for (const std::string& name : names)
        rights.push_back(
            resource_right(verb, rule["apiGroups"].strings().at(0), resource, ns, name));
    }
  }
}

// By the name of the user or group. The scheduler's service account has the same as its user.
std::map<std::string, std::vector<Right>> rights_in(const RbacFile& file) {
  std::map<std::string, std::vector<Right>> rights;
  for (const Json& binding : file.objects) {
    const JsonView reference = binding["roleRef"];
    if (!reference) continue;
    const std::string ns = binding["metadata"]["namespace"].string();
    const auto role = std::ranges::find_if(file.objects, [&](const Json& object) {
      return object["kind"] == reference["kind"] &&
             object["metadata"]["name"] == reference["name"] &&
             object["metadata"]["namespace"].text() == ns;
    });
    invariant(role != file.objects.end(), "each of our bindings has its role in the same file");
    for (const JsonView rule : (*role)["rules"].items())
      add_rights_of_rule(rule, ns, rights[binding["subjects"].items().at(0)["name"].string()]);
  }
  return rights;
}

// With no `subject`, it asks about the kubeconfig's own user.
Result<bool> is_allowed(Survey& survey, std::string_view subject, Json spec) {
  if (subject == kNodesGroup) {
    spec.set("user", "system:node:minion-doctor").set("groups", Json::array({subject}));
  } else if (!subject.empty()) {
    spec.set("user", subject);
  }
  const char* kind = subject.empty() ? "SelfSubjectAccessReview" : "SubjectAccessReview";
  return wait_for(survey.loop(), kube::review(survey.api(), "authorization.k8s.io", kind, spec))
      .map([](const Json& status) { return status["allowed"].boolean(); });
}

// Gives "a, b, c and 2 more", or nothing if it has them all.
Result<std::string> missing_among(Survey& survey, std::string_view subject,
                                  const std::vector<Right>& rights) {
  constexpr std::size_t kMostNamed = 5;
  std::vector<std::string> missing;
  for (const Right& right : rights) {
    const auto allowed = is_allowed(survey, subject, right.spec);
    if (!allowed) return fail(allowed.error());
    if (!*allowed) missing.push_back(right.text);
  }
  return join_some(missing, kMostNamed);
}

std::string apply_command(const RbacFile& file, const Settings& settings) {
  const std::string path = "/usr/share/minion/" + file.name;
  if (settings.scheduler_name == Settings().scheduler_name)
    return fmt::format("run `kubectl apply --filename {}`", path);
  return fmt::format("run `sed s/default-scheduler/{}/ {} | kubectl apply --filename -`",
                     settings.scheduler_name, path);
}

}  // namespace

Findings check_rbac(Survey& survey) {
  if (!survey.user()) return skipped(survey.user().error());
  // An administrator's own rights say nothing about the scheduler's.
  const bool is_admin = is_allowed(survey, "", resource_right("*", "*", "*").spec).value_or(false);
  const Settings& settings = survey.options().settings;
  Findings findings;
  for (const RbacFile& file : rbac_files(settings)) {
    for (const auto& [subject, rights] : rights_in(file)) {
      const bool is_self = subject == kSchedulerUser && !is_admin;
      const std::string& name = is_self ? *survey.user() : subject;
      const auto missing = missing_among(survey, is_self ? "" : subject, rights);
      if (!missing) {
        findings.push_back(found(Verdict::kSkipped, "the rights of {} cannot be seen: {}", name,
                                 missing.error().message));
      } else if (!missing->empty()) {
        findings.push_back(
            problem(fmt::format("{} may not {}", name, *missing),
                    apply_command(file, settings) +
                        (name.ends_with(subject) ? "" : ", and log in as minion-scheduler")));
      }
    }
  }
  if (!is_allowed(survey, kNodesGroup, resource_right("create", "", "nodes").spec).value_or(true)) {
    findings.push_back(problem("the API server gives nodes none of a kubelet's rights",
                               "start kube-apiserver with --authorization-mode=Node,RBAC "
                               "--enable-admission-plugins=NodeRestriction"));
  }
  return or_else_ok(findings, "the scheduler, the nodes and the gateways have their rights");
}

}  // namespace minion::scheduler::doctor
