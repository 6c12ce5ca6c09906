#include "scheduler/init/plan.h"

#include <algorithm>

#include "common/base/host.h"
#include "common/base/strings.h"
#include "common/base/yaml.h"
#include "scheduler/doctor/ranges.h"
#include "scheduler/init/kubeadm.h"
#include "scheduler/init/preflight.h"
#include "scheduler/shell/payload.h"

namespace minion::scheduler::init {
namespace {

// Only what is wrong is shown, since `init` ends with all of doctor's checks.
Findings show_faults(std::string_view check, const Findings& findings) {
  Findings faults = findings;
  std::erase_if(faults, [](const Finding& each) { return each.verdict < Verdict::kWarning; });
  DoctorReport(false).add(check, faults);
  return findings;
}

// The service has another working directory, and another user.
Result<> settle_files(Host& host, Request& request) {
  for (auto& [flag, values] : request.given) {
    constexpr std::string_view kFileScheme = "file://";
    std::string& value = values.back();
    const bool is_url = flag == "mesos-master" && value.starts_with(kFileScheme);
    const bool is_path =
        flag.ends_with("-file") || flag == "static-pods-config" || flag == "minion-path";
    if (value.empty() || (!is_url && !is_path)) continue;
    const std::string path = absolute_path(value.substr(is_url ? kFileScheme.size() : 0));
    if (auto readable = check_scheduler_can_read(host, flag, path); !readable) return readable;
    value = fmt::format("{}{}", is_url ? kFileScheme : "", path);
  }
  return {};
}

// The address that reaches the master also reaches the agents, unless the master is on loopback.
Result<std::string> choose_address(doctor::Survey& survey) {
  const auto own = survey.own_addresses();
  if (!own) return fail(own.error());
  const bool was_given = !survey.options().address.empty() && own->listen_ip != "0.0.0.0";
  for (const std::string& text : {own->listen_ip, was_given ? "" : own->host(),
                                  was_given ? "" : own_node_address({}).value_or("")}) {
    if (const auto ip = Ipv4::parse(text); ip && ip->is_ordinary() && is_own_address(text))
      return text;
  }
  return fail("{} is not an address at which agents can reach this host; give one with --address",
              printable(own->listen_ip));
}

Result<Record> choose_record(doctor::Survey& survey, std::optional<Record> stored,
                             const std::string& join) {
  if (!stored) {
    return choose_address(survey).map([&](const std::string& address) {
      return Record{node_name_for(own_node_name({})), address, join};
    });
  }
  if (!is_own_address(stored->address)) {
    return fail("this control plane was made for the address {}; give that back to this host",
                stored->address);
  }
  if (!join.empty() && stored->joining.empty() && !stored->has_joined()) {
    return fail("this host has a cluster of its own, and cannot join another; remove that first");
  }
  if (!join.empty() && !stored->joining.empty()) stored->joining = join;
  return *stored;
}

Result<std::string> server_url(const Plan& plan) {
  const std::string endpoint = plan.cluster.endpoint();
  if (endpoint.empty() && !plan.record.joining.empty()) {
    return fail(
        "nodes reach only the first host, since {} has no controlPlaneEndpoint; set that there "
        "first, and copy the file here",
        kClusterFile);
  }
  const auto parsed = http::parse_host_port(endpoint.empty() ? plan.record.address : endpoint);
  if (!parsed)
    return fail("the control plane's endpoint \"{}\" is not HOST or HOST:PORT",
                printable(endpoint));
  return fmt::format("https://{}:{}", parsed->host, parsed->port.value_or(kApiServerPort));
}

// Adds to the scheduler's settings what this control plane needs, and the operator has left open.
void complete_settings(Plan& plan, FlagValues& given, doctor::Survey& survey) {
  Options& options = plan.options;
  if (options.minion_flag("cluster-dns", options.cluster_dns).empty()) {
    options.cluster_dns = Ipv4{plan.cluster.service_range.first.bits + 10}.str();
    given["cluster-dns"] = {options.cluster_dns};
  }
  const auto dns = Ipv4::parse(options.minion_flag("cluster-dns", options.cluster_dns));
  if (dns && plan.cluster.service_range.contains(*dns)) plan.dns_address = dns;
  if (options.cluster_domain_of_minions() != plan.cluster.domain) {
    options.cluster_domain = plan.cluster.domain;
    given["cluster-domain"] = {options.cluster_domain};
  }
  if (const auto own = survey.own_addresses();
      options.address.empty() && own && own->listen_ip != plan.record.address) {
    options.address = plan.record.address;
    given["address"] = {options.address};
  }
  plan.runs_gateway = survey.host_needs_gateway();
  if (survey.is_on_an_agent() && !plan.record.applied && !given.contains("run-on-all-agents")) {
    say("    This host is a Mesos agent, so its minion takes the place of a gateway. To keep one "
        "here,");
    say("    the scheduler gets --run-on-all-agents.");
    given["run-on-all-agents"] = {"true"};
  }
}

// With another name the scheduler would be a new framework, beside the one that has the pods.
// With another principal Mesos would refuse it.
Result<> check_identity(const FlagValues& given) {
  const auto file = read_yaml_file(kSettingsFile);
  for (const auto& [flag, usual] :
       {std::pair<std::string, std::string>("scheduler-name", Settings().scheduler_name),
        {"mesos-authentication-principal", ""}}) {
    const std::string present =
        file && file->value[flag] ? file->as_written(flag, file->value[flag]) : usual;
    const auto wanted = given.find(flag);
    if (wanted == given.end() || wanted->second.back() == present) continue;
    return fail("this cluster's --{} is \"{}\", and a framework cannot change that", flag,
                printable(present));
  }
  return {};
}

Result<> check_kubeadm_settings(Host& host, Plan& plan) {
  if (auto safe = check_change(plan.record.applied, plan.cluster.configuration); !safe) return safe;
  const Kubeadm kubeadm(host, plan.record, plan.cluster.configuration);
  const auto images = kubeadm.ask("config validate").and_then([&](const std::string& /*ok*/) {
    return kubeadm.images();
  });
  if (!images)
    return fail(images.error(), "{}", plan.cluster.text.empty() ? kClusterFile : "the flags");
  plan.images = *images;
  return server_url(plan).map([&](const std::string& url) { plan.server = url; });
}

}  // namespace

Result<Plan> make_plan(Host& host, Request request) {
  const auto stored = read_record();
  if (!stored) return fail(stored.error());
  const auto version =
      check_what_is_here(*stored, !request.join.empty() || (*stored && !(*stored)->joining.empty()))
          .and_then([&] { return check_programs(host); })
          .and_then([&] { return check_ports(host, request.options); })
          .and_then([&] { return settle_files(host, request); })
          .and_then([&] { return find_kubeadm_version(host); });
  if (!version) return fail(version.error());
  auto cluster = choose_cluster_file(request.cluster, request.options, *version);
  if (!cluster) return fail(cluster.error());

  doctor::Survey survey(request.options);
  // A control plane that has run must be able to come back while Mesos is down.
  const bool is_new = !*stored || !(*stored)->applied;
  if (auto same = is_new ? Result<>() : check_identity(request.given); !same)
    return fail(same.error());
  if (has_error(show_faults("master", doctor::check_master(survey))) &&
      (is_new || !request.given.empty()))
    return fail("Mesos does not take the scheduler, as shown above");
  auto record = choose_record(survey, *stored, request.join);
  if (!record) return fail(record.error());
  Plan plan{
      .options = request.options, .record = std::move(*record), .cluster = std::move(*cluster)};
  if (auto valid = check_kubeadm_settings(host, plan); !valid) return fail(valid.error());
  if ((is_new || request.given.contains("cluster-cidr") || request.given.contains("pod-network")) &&
      has_error(show_faults("ranges", doctor::find_collisions(survey, {plan.cluster.service_range},
                                                              {}, plan.server))))
    return fail("address ranges collide, as shown above");
  const Findings agents = show_faults("agents", doctor::check_agents(survey));
  plan.has_fit_agent =
      survey.agents() && (!has_error(agents) || agents.front().verdict == Verdict::kOk);

  complete_settings(plan, request.given, survey);
  const auto settings =
      load_payload(plan.options, plan.record.address).and_then([&](const Payload& /*valid*/) {
        return with_settings(read_file(kSettingsFile).value_or(""), request.given);
      });
  if (!settings) return fail(settings.error());
  plan.settings_text = *settings;
  return plan;
}

}  // namespace minion::scheduler::init
