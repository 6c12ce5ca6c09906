// What the commands share: their start and end, and their calls to the API server.
#pragma once

#include <set>

#include "common/kube/client.h"
#include "scheduler/model/node.h"
#include "scheduler/options.h"
#include "scheduler/shell/leader_lease.h"

namespace minion::scheduler {

class Operation {
 public:
  using Work = std::function<Task<Result<>>(Operation&)>;
  using ReadOperands = std::function<Result<>(const Arguments&)>;

  // `flags` has the command's own flags, and `options` receives the common ones. The scheduler's
  // flags are accepted too, so that one --config serves both. Returns the exit code.
  static int run(std::string_view command, FlagSet& flags, Options& options,
                 const Arguments& arguments, const Work& work,
                 const ReadOperands& read_operands = {});

  Operation(Loop& loop, kube::Config config, std::string scheduler_name)
      : client_(loop, std::move(config)), scheduler_name_(std::move(scheduler_name)) {}

  Loop& loop() const { return client_.loop(); }
  kube::Client& client() { return client_; }

  // The scheduler that led last. It may have ended since.
  Task<Result<Leader>> last_leader();
  // Returns once a scheduler has renewed the leader's Lease and has heard from Mesos.
  Task<Result<Leader>> wait_for_leader();
  // A GET on the port of the scheduler that led last. `server` replaces its address, if it is set.
  Task<Result<Json>> ask_leader(std::string path, std::string server = "");

  // `query` is empty, or ends in "&".
  Task<Result<>> for_each(std::string path, std::string query, std::function<void(JsonView)> take);
  Task<Result<std::vector<Node>>> our_nodes();
  Task<Result<std::optional<Node>>> find_node(std::string name);

  // Sets the Node's kRetireAnnotation. Unless settle() is called, the annotation is removed again
  // when the command ends. A request that names a revision lapses unless it is renewed.
  Task<Result<>> ask_to_retire(std::string node, std::string_view condition,
                               mesos::ExecutorId revision = {});
  Task<Result<Json>> renew(const std::string& node, const mesos::ExecutorId& revision);
  // Also lifts the cordon of an upgrade, since the scheduler may not be there to do that.
  Task<> withdraw(std::string node);
  void settle(const std::string& node) { asked_.erase(node); }

 private:
  Task<Result<>> carry_out(Task<Result<>> work);
  Task<Result<Json>> annotate(const std::string& node, Json annotations);
  Task<> lift_cordon(Node node);

  kube::Client client_;
  std::string scheduler_name_;
  std::set<std::string> asked_;
};

// The kubeconfig that kubectl would use. Empty if it would have none, or would merge several.
std::string kubectls_kubeconfig();

// The settings of minion-scheduler.service.
constexpr const char* kSettingsFile = "/etc/minion/scheduler.yaml";
// Makes that file the --config, if it exists and no other is named.
Arguments with_installed_settings(Arguments arguments);

// Prints the error, and gives the exit code.
int complain(std::string_view command, const Error& error, int exit_code);

// One line of progress, which is shown at once even in a pipe.
void say(const std::string& line);

}  // namespace minion::scheduler
