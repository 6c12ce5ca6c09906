#include "scheduler/init/steps.h"

#include "common/base/process.h"
#include "common/base/strings.h"
#include "scheduler/commands/operation.h"
#include "scheduler/init/certificates.h"
#include "scheduler/init/etcd_members.h"
#include "scheduler/init/objects.h"
#include "scheduler/init/static_pods.h"

namespace minion::scheduler::init {
namespace {

Kubeadm kubeadm_of(Host& host, const Plan& plan) {
  return {host, plan.record, plan.cluster.configuration};
}

// This is the first step, so that a wrong repository leaves no file to correct.
Result<> pull_images(Host& host, Plan& plan) {
  for (const StaticPod& pod : kStaticPods) {
    const std::string& image = plan.images[pod.name];
    if (host.ask({"docker", "image", "inspect", "--", image})) continue;
    if (const auto pulled = host.run({"docker", "pull", "--", image}); !pulled) {
      return fail("{}; load that image with `docker load`, or name a registry that has it with {}",
                  pulled.error().message,
                  plan.cluster.text.empty() ? fmt::format("imageRepository in {}", kClusterFile)
                                            : "--image-repository");
    }
  }
  return {};
}

// The environment of a unit, which is the operator's once it exists.
Result<> write_environment(Host& host, const Plan& plan, std::string_view unit,
                           const std::string& more = "") {
  const std::string path = fmt::format("/etc/default/{}", unit);
  if (path_exists(path)) return {};
  return host.write(path, fmt::format("MINION_NODE_IP={}\nMINION_HOSTNAME_OVERRIDE={}\n{}",
                                      plan.record.address, plan.record.name, more));
}

Result<> write_settings(Host& host, Plan& plan) {
  const std::string tunnel_port = plan.options.minion_flag("tunnel-port");
  return plan.record.save(host)
      .and_then([&] {
        return plan.cluster.text.empty() ? Result<>() : host.write(kClusterFile, plan.cluster.text);
      })
      // Only the scheduler may read it, since a zk:// URL may hold a password.
      .and_then([&] { return host.write(kSettingsFile, plan.settings_text, kSchedulerAccount); })
      .and_then([&] { return write_environment(host, plan, "minion-control-plane"); })
      // The timer must find the kubeadm that this run has found.
      .and_then([&] {
        return host.write("/etc/default/minion-renew",
                          fmt::format("PATH={}\n", Json(environment_variable("PATH")).dump()));
      })
      .and_then([&] {
        return write_environment(
            host, plan, "minion-gateway",
            tunnel_port.empty() ? "" : fmt::format("MINION_TUNNEL_PORT={}\n", tunnel_port));
      });
}

Result<> make_keys(Host& host, Plan& plan) {
  return make_certificates(host, kubeadm_of(host, plan), plan.server).and_then([&] {
    return host.run({"systemctl", "enable", "--now", "minion-renew.timer"});
  });
}

// A manifest that the operator has edited stays until the cluster's settings change, as with
// kubeadm.
Result<> update_manifest(Host& host, const Plan& plan, const StaticPod& pod) {
  if (!plan.record.changing && !read_file(pod.manifest()).value_or("").empty()) return {};
  return write_manifest(host, kubeadm_of(host, plan), pod);
}

Result<> bring_up(Host& host, const Plan& plan, const StaticPod& pod) {
  return update_manifest(host, plan, pod)
      .and_then([&] { return restart_if_outdated(host, pod); })
      .and_then([&](bool /*restarted*/) { return wait_until_healthy(host, plan.record, pod); });
}

// Only this start may found an etcd. Once there is a list of members, etcd refuses to start without
// its data, in place of serving an empty cluster for which every node would stop its pods.
Result<> found_etcd(Host& host, Plan& plan) {
  Record& record = plan.record;
  return bring_up(host, plan, kEtcd).and_then([&] {
    record.etcd_members = fmt::format("{}={}", record.name, record.etcd_peer_url());
    return record.save(host);
  });
}

Result<> join_etcd(Host& host, Plan& plan) {
  return add_learner(host, plan.record)
      .and_then([&] { return update_manifest(host, plan, kEtcd); })
      .and_then([&] { return promote_learner(host, plan.record); });
}

Result<> start_control_plane(Host& host, Plan& plan) {
  Record& record = plan.record;
  record.changing = record.changing || record.applied != plan.cluster.configuration;
  Result<> outcome = record.save(host);
  if (outcome && !host.is_dry_run()) outcome = make_directories(kManifestDirectory, 0700);
  if (outcome) outcome = host.run({"systemctl", "enable", "--now", kControlPlaneUnit});
  if (outcome && !record.joining.empty()) {
    outcome = join_etcd(host, plan);
  } else if (outcome && record.etcd_members.empty()) {
    outcome = found_etcd(host, plan);
  }
  for (const StaticPod& pod : kStaticPods) {
    if (outcome) outcome = bring_up(host, plan, pod);
  }
  if (!outcome) return outcome;
  record.applied = plan.cluster.configuration;
  record.changing = false;
  return record.save(host);
}

Result<> fill_api_server(Host& host, Plan& plan) {
  // kubeadm's call also gives admin.conf its rights.
  auto uploaded = wait_for_endpoint(host, plan).and_then([&] {
    return kubeadm_of(host, plan).run("init phase upload-config kubeadm");
  });
  if (!uploaded) return uploaded;
  return create_objects(host, plan);
}

Result<> check_unit_runs(Host& host, const std::string& unit) {
  if (!host.ask({"systemctl", "is-failed", unit})) return {};
  const auto log = host.ask({"journalctl", "--unit=" + unit, "--lines=4", "--output=cat"});
  return hopeless(fmt::format("{} has failed: {}", unit, last_lines(log.value_or(""))));
}

Result<> start_units(Host& host, Plan& plan) {
  Arguments units = {"minion-scheduler"};
  if (plan.runs_gateway) units.emplace_back("minion-gateway");
  // They read their settings only as they start. A restart disturbs no pod.
  for (const std::string& unit : units) {
    auto started = host.run({"systemctl", "enable", unit}).and_then([&] {
      return host.run({"systemctl", "restart", unit});
    });
    if (!started) return started;
  }
  return host.wait_for("a scheduler to lead, and to hear from Mesos", [&]() -> Result<> {
    for (const std::string& unit : units) {
      if (auto runs = check_unit_runs(host, unit); !runs) return runs;
    }
    auto config = kube::load_kubeconfig(kSchedulerKubeconfig);
    if (!config) return hopeless(config.error().message);
    Operation operation(host.loop(), std::move(*config), plan.options.settings.scheduler_name);
    const auto leader = run_until_done(host.loop(), operation.wait_for_leader());
    if (!leader)
      return fail("{}; see `journalctl --unit=minion-scheduler`", leader.error().message);
    return {};
  });
}

Result<> run_first_pod(Host& host, Plan& plan) {
  if (plan.has_fit_agent) return wait_for_dns(host, plan);
  return fail("no agent can run a pod, as shown at the start");
}

struct Step {
  const char* title;
  Result<> (*take)(Host&, Plan&);
};

constexpr Step kSteps[] = {
    {"Images", pull_images},
    {"Settings", write_settings},
    {"Keys, certificates and logins", make_keys},
    {"etcd, the API server and the controller manager", start_control_plane},
    {"Roles and DNS", fill_api_server},
    {"The scheduler and the gateway", start_units},
    {"The first pod", run_first_pod},
};

}  // namespace

Result<> carry_out(Host& host, Plan& plan) {
  int number = 0;
  for (const Step& step : kSteps) {
    say(fmt::format("[{}/{}] {}", ++number, std::size(kSteps), step.title));
    if (auto taken = step.take(host, plan); !taken) return taken;
  }
  return {};
}

}  // namespace minion::scheduler::init
