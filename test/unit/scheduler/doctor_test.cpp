#include <gmock/gmock.h>

#include "scheduler/doctor/acls.h"
#include "scheduler/doctor/agent_flags.h"
#include "support/results.h"

namespace minion::scheduler::doctor {
namespace {

using testing::ElementsAre;
using testing::HasSubstr;
using testing::IsEmpty;

// As a real master shows it.
constexpr std::string_view kShownAcls = R"(permissive: false
register_frameworks {
  principals {
    values: "a"
    values: "b\"x"
  }
  roles {
    type: ANY
  }
}
register_frameworks {
  principals {
    values: "k8s"
  }
  roles {
    values: "team/%"
  }
}
register_frameworks {
  principals {
    type: ANY
  }
  roles {
    type: NONE
  }
}
run_tasks {
  principals {
    type: ANY
  }
  users {
    values: "root"
  }
}
)";

TEST(Acls, TheFirstThatMatchesDecides) {
  const Acls acls(kShownAcls);
  EXPECT_TRUE(acls.allows("register_frameworks", "a", "*"));
  EXPECT_TRUE(acls.allows("register_frameworks", "b\"x", "r"));
  EXPECT_TRUE(acls.allows("register_frameworks", "k8s", "team/a"));
  EXPECT_FALSE(acls.allows("register_frameworks", "k8s", "team"));
  EXPECT_FALSE(acls.allows("register_frameworks", "", "*"));
  EXPECT_TRUE(acls.allows("run_tasks", "", "root"));
  EXPECT_FALSE(acls.allows("run_tasks", "a", "nobody"));
  EXPECT_FALSE(acls.allows("view_roles", "a", "r"));
  EXPECT_TRUE(Acls("").allows("view_roles", "", "r"));
}

class AgentFlags : public testing::Test {
 protected:
  AgentFlags() { options_.settings.issues_certificates = true; }

  // Each is "MESSAGE | REMEDY".
  std::vector<std::string> faults(const StringMap& changes = {}) {
    StringMap flags = changes;
    flags.insert({{"containerizers", "mesos"},
                  {"launcher", "linux"},
                  {"isolation", "cgroups/cpu,cgroups/mem"}});
    return faults_of({flags, authenticates_});
  }

  std::vector<std::string> faults_of(const AgentAnswers& answers) {
    std::vector<std::string> all;
    for (const Finding& each : examine_agent(agent_, answers, options_))
      all.push_back(each.message + " | " + each.remedy);
    return all;
  }

  mesos::Agent agent_{.port = 5051, .version = "1.11.0"};
  Options options_;
  bool authenticates_ = true;
};

TEST_F(AgentFlags, TheRemedyHasExactlyWhatIsMissing) {
  EXPECT_THAT(faults(), IsEmpty());
  EXPECT_THAT(faults({{"isolation", "cgroups/all"}}), IsEmpty());
  for (const auto& [flags, remedy] : std::vector<std::pair<StringMap, std::string>>{
           {{{"launcher", "posix"}, {"isolation", "posix/cpu,posix/mem"}},
            "--launcher=linux --isolation=cgroups/cpu,cgroups/mem"},
           {{{"containerizers", "docker"}}, "--containerizers=docker,mesos"},
           {{{"isolation", "cgroups/all,namespaces/pid,disk/du"}},
            "--isolation=cgroups/all,disk/du"},
           {{{"isolation", "network/port_mapping,cgroups/mem"}},
            "--isolation=cgroups/mem,cgroups/cpu"},
       }) {
    EXPECT_THAT(faults(flags), ElementsAre(testing::EndsWith("start it with " + remedy)));
  }
}

TEST_F(AgentFlags, OnlyAMesosThatKnowsCgroupV2IsWarnedOfIt) {
  const StringMap clusterd = {{"cleanup_log_files", "0"}, {"agent_subsystems", "container_exec"}};
  EXPECT_THAT(faults(clusterd),
              ElementsAre(HasSubstr("--agent_subsystems=container_exec,cpu,memory")));
  agent_.version = "1.12.0";
  EXPECT_THAT(faults(), ElementsAre(HasSubstr("aborts at its first task")));
  EXPECT_THAT(faults({{"agent_subsystems", "memory,cpu"}}), IsEmpty());
  agent_.allocated.add(mesos::ResourceGroup{.amounts = {.cpu = Millicpu(100)}});
  EXPECT_THAT(faults(), IsEmpty());
}

TEST_F(AgentFlags, AnOldVersionIsNamed) {
  agent_.version = "1.9.0";
  EXPECT_THAT(faults(), ElementsAre(HasSubstr("Mesos 1.9.0 has no task limits")));
}

TEST_F(AgentFlags, AMesosWithoutSslIsNotToldToUseAFlagThatItLacks) {
  authenticates_ = false;
  EXPECT_THAT(faults(), ElementsAre(HasSubstr("| install a Mesos that was built with SSL")));
  EXPECT_THAT(faults({{"authenticate_http_executors", "false"}, {"http_credentials", "/a"}}),
              ElementsAre(HasSubstr("--authenticate_http_executors --jwt_secret_key=FILE; or")));
}

TEST_F(AgentFlags, ALoginMayComeFromTheAgentItself) {
  options_.settings.issues_certificates = false;
  EXPECT_THAT(faults(), ElementsAre(HasSubstr("no login")));
  EXPECT_THAT(faults({{"executor_environment_variables", R"({"MINION_KUBECONFIG":"/a"})"}}),
              IsEmpty());
}

TEST_F(AgentFlags, AnAgentThatCannotBeAskedIsNotCalledFit) {
  EXPECT_THAT(faults_of({}), ElementsAre(HasSubstr("not connected")));
  const Result<StringMap> refused =
      fail(Error{"it answers 401", code_of(mesos::Refusal::kNotAllowed)});
  EXPECT_THAT(faults_of({refused, true}), ElementsAre(HasSubstr("it asks for a login")));
}

}  // namespace
}  // namespace minion::scheduler::doctor
