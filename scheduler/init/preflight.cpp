#include "scheduler/init/preflight.h"

#include "common/base/paths.h"
#include "common/http/listener.h"
#include "scheduler/init/certificates.h"
#include "scheduler/init/static_pods.h"

namespace minion::scheduler::init {
namespace {

Result<> check_for_another_cluster(bool joins) {
  std::vector<std::string> signs = {kEtcdLog, kAdminKubeconfig, "/etc/kubernetes/kubelet.conf",
                                    kSchedulerKubeconfig, kGatewayKubeconfig};
  for (const std::string& name : list_directory(kManifestDirectory).value_or(Arguments())) {
    if (!name.starts_with('.')) signs.push_back(fmt::format("{}/{}", kManifestDirectory, name));
  }
  for (const std::string& path : signs) {
    if (!path_exists(path)) continue;
    return fail(
        "{} belongs to a cluster that init did not make here, and init overwrites none; to use "
        "that "
        "cluster, see \"A control plane that exists\" in the guide to installing",
        path);
  }
  if (!joins && !list_directory(pki_file("")).value_or(Arguments()).empty()) {
    return fail(
        "{} has the keys of another host or cluster; give --join to add this host to that cluster",
        pki_file(""));
  }
  return {};
}

}  // namespace

Result<> check_what_is_here(const std::optional<Record>& record, bool joins) {
  if (!record) {
    if (auto alone = check_for_another_cluster(joins); !alone) return alone;
  }
  const bool has_run = record && record->applied;
  if (has_run && !path_exists(kEtcdLog)) {
    return fail("{} is missing, although this cluster has run; mount or restore it", kEtcdLog);
  }
  if (!joins && !has_run && !path_exists(kEtcdLog) && !path_exists(kAdminKubeconfig)) return {};
  if (const auto whole = check_shared_keys(); !whole) {
    return fail("{}; copy it from a backup, or from another host of the control plane",
                whole.error().message);
  }
  return {};
}

Result<> check_programs(Host& host) {
  const auto units =
      host.ask({"systemctl", "cat", "minion-control-plane.service", "minion-scheduler.service",
                "minion-gateway.service", "minion-renew.timer"});
  if (!units) {
    return fail(
        "{}; this needs a host that runs systemd, with the packages minion and minion-scheduler",
        units.error().message);
  }
  const auto docker = host.ask({"docker", "version"});
  if (!docker) return fail("{}; install Docker, and start it", docker.error().message);
  return {};
}

Result<> check_ports(Host& host, const Options& options) {
  const auto& [etcd, api_server, controller_manager] = kStaticPods;
  const bool has_scheduler = host.ask({"systemctl", "is-active", "minion-scheduler"}).has_value();
  for (const auto& [port, user, is_ours] : {
           std::tuple(2379, etcd.name, path_exists(etcd.manifest())),
           {2380, etcd.name, path_exists(etcd.manifest())},
           {2381, etcd.name, path_exists(etcd.manifest())},
           {6443, api_server.name, path_exists(api_server.manifest())},
           {10257, controller_manager.name, path_exists(controller_manager.manifest())},
           {options.port, "the scheduler", has_scheduler},
       }) {
    if (is_ours || http::open_listener("0.0.0.0", port)) continue;
    return fail(
        "the port {0} is in use, and {1} needs it; `ss -tlnp sport = :{0}` names the program", port,
        user);
  }
  return {};
}

Result<> check_scheduler_can_read(Host& host, std::string_view flag, const std::string& path) {
  bool is_hidden = false;
  for (const char* hidden : {"/home", "/root", "/tmp", "/var/tmp"})
    is_hidden = is_hidden || is_within(real_path(path).value_or(path), hidden);
  const std::string account = kSchedulerAccount;
  if (!is_hidden && host.ask({"setpriv", "--reuid=" + account, "--regid=" + account,
                              "--init-groups", "test", "-r", path}))
    return {};
  return fail(
      "the scheduler's service could not read {}, its --{}; put that in /etc/minion, where the "
      "group {} can read it",
      path, flag, account);
}

}  // namespace minion::scheduler::init
