#include "scheduler/shell/payload.h"

#include <sys/mman.h>
#include <unistd.h>

#include <algorithm>
#include <array>
#include <climits>

#include "common/base/encoding.h"
#include "common/base/log.h"
#include "common/base/strings.h"
#include "common/contract/upgrade.h"
#include "scheduler/model/demand.h"
#include "scheduler/model/host_ports.h"
#include "scheduler/shell/check_minion_flags.h"
#include "static-pods/archive.h"
#include "static-pods/source.h"

namespace minion::scheduler {
namespace {

constexpr contract::CpuAndMemory kLargestAgent{Millicpu(100'000'000), Bytes(std::int64_t{1} << 53)};

std::string minion_beside_this_program() {
  std::array<char, PATH_MAX> path{};
  if (readlink("/proc/self/exe", path.data(), path.size() - 1) <= 0) return "minion";
  return parent_path(path.data()) + "/minion";
}

Result<std::string> read_program(const Options& options) {
  const std::string path =
      options.minion_path.empty() ? minion_beside_this_program() : options.minion_path;
  auto bytes = read_file(path, contract::kLargestProgram);
  if (!bytes) return fail("{}; give the minion program with --minion-path", bytes.error().message);
  if (!bytes->starts_with("\177ELF") && !bytes->starts_with("#!")) {
    return fail("{} is not a program; give the minion program with --minion-path", path);
  }
  return bytes;
}

Result<static_pods::ManifestSet> read_static_pods(const std::string& path) {
  if (path.empty()) return static_pods::ManifestSet();
  auto reading = static_pods::read_source(path);
  if (!reading) return fail(reading.error(), "--static-pods-config");
  std::vector<std::string> errors;
  for (const static_pods::Problem& problem : reading->problems) {
    if (problem.is_error()) errors.push_back(problem.str());
    if (!problem.is_error()) log::warning("static pod {}", problem.str());
  }
  if (!errors.empty()) {
    return fail("static pod {}; mend or remove that in {} (`minion check` tests it)",
                join(errors, "; "), path);
  }
  if (reading->manifests.empty()) log::warning("--static-pods-config: {} holds no pod", path);
  return reading;
}

// A static pod has no task, so the executor holds what its task would.
Result<> count_static_pods(const static_pods::ManifestSet& reading, const Settings& settings,
                           ExecutorTemplate& executor) {
  for (const static_pods::Manifest& manifest : reading.manifests) {
    const kube::Pod pod = manifest.pod();
    const auto [requests, limits] = task_sizes(pod.spec, settings.defaults);
    if (!kLargestAgent.covers(requests)) {
      return fail(
          "static pod {}, line {}: it requests more than any agent has, and a limit without a "
          "request counts as one; lower it (500m is half a CPU, and 500M is 500 million)",
          manifest.file, manifest.line);
    }
    executor.size = executor.size + requests;
    executor.up_to_limits = executor.up_to_limits + contract::shortfall(limits, requests);
    std::ranges::copy(fixed_host_ports(pod), std::back_inserter(executor.static_ports));
  }
  return {};
}

std::vector<std::string> minion_arguments(const Options& options) {
  const Settings& settings = options.settings;
  std::vector<std::string> arguments = {"minion", "run"};
  const auto pass = [&](std::string_view flag, const std::string& value) {
    if (!value.empty()) arguments.push_back(fmt::format("--{}={}", flag, value));
  };
  const auto& [requests, limits, capped_by_tasks] = settings.defaults;
  pass("default-container-cpu-request", requests.cpu.str());
  pass("default-container-mem-request", requests.memory.str());
  pass("default-container-cpu-limit", limits.cpu ? limits.cpu->str() : "");
  pass("default-container-mem-limit", limits.memory ? limits.memory->str() : "");
  pass("host-port-endpoints", settings.host_port_endpoints ? "true" : "false");
  pass("kubeconfig", options.minion_kubeconfig);
  pass("request-certificates", settings.issues_certificates ? "true" : "");
  pass("mesos-tls", options.masters.credentials.tls ? "true" : "");
  pass("pod-network", settings.pod_network);
  pass("cluster-dns", options.cluster_dns);
  pass("cluster-domain", options.cluster_domain);
  if (options.allow_privileged)
    pass("allow-privileged", *options.allow_privileged ? "true" : "false");
  arguments.insert(arguments.end(), options.minion_args.begin(), options.minion_args.end());
  return arguments;
}

Json executor_info(const ExecutorTemplate& executor, const std::vector<std::string>& arguments,
                   const std::string& user) {
  const Json uri = Json::object(
      {{"value", executor.program_url}, {"executable", true}, {"extract", false}, {"cache", true}});
  const Json variable =
      Json::object({{"name", contract::kRevisionVariable},
                    {"value", encode_revision(executor.revision).erase("arguments").dump()}});
  const Json command =
      Json::object({{"shell", false},
                    {"value", "./minion"},
                    {"arguments", arguments},
                    {"environment", Json::object({{"variables", Json::array({variable})}})},
                    {"user", user},
                    {"uris", Json::array({uri})}});
  return Json::object(
             {{"executor_id", mesos::encode_id(executor.id)},
              {"name", "minion"},
              {"command", command},
              {"shutdown_grace_period", Json::object({{"nanoseconds", kShutdownGrace.count()}})}})
      .set_unless_empty("data", base64_encode(executor.static_pods));
}

}  // namespace

Result<Payload> load_payload(const Options& options, const std::string& authority) {
  const auto reading = read_static_pods(options.static_pods_config);
  if (!reading) return fail(reading.error());
  const auto zip =
      reading->files.empty() ? Result<std::string>() : static_pods::pack_zip(reading->files);
  if (!zip) return fail(zip.error(), "--static-pods-config");
  const auto program = read_program(options);
  if (!program) return fail(program.error());
  Fd copy(memfd_create("minion", MFD_CLOEXEC));
  if (!copy) return fail_errno("cannot keep the minion program in memory");
  if (auto written = write_all(copy.get(), *program); !written) {
    return fail(written.error(), "cannot keep the minion program in memory");
  }

  const std::string program_hash = sha256_hex(*program);
  Payload payload{.program = std::make_shared<const Fd>(std::move(copy)),
                  .program_path = fmt::format("/artifacts/{}/minion", program_hash)};
  ExecutorTemplate& executor = payload.executor;
  executor.size = {options.executor_size.cpu,
                   mebibytes(options.executor_size.memory.mebibytes_rounded_up())};
  if (auto counted = count_static_pods(*reading, options.settings, executor); !counted) {
    return fail(counted.error());
  }

  // The executor's id leaves out the program's URL, so that moving the scheduler outdates no node.
  const std::vector<std::string> arguments = minion_arguments(options);
  if (auto checked = check_minion_flags(payload.program->get(), arguments); !checked)
    return fail(checked.error());
  const Json identity =
      Json::array({program_hash, Json(arguments), sha256_hex(*zip), options.mesos_user,
                   executor.size.cpu.count, executor.size.memory.count});
  executor.id = mesos::ExecutorId("minion-" + sha256_hex(identity.dump()).substr(0, 16));
  executor.revision = {executor.id.str(), program_hash, sha256_hex(*zip),
                       std::vector(arguments.begin() + 2, arguments.end())};
  executor.program_url = options.url_at(authority) + payload.program_path;
  executor.program_size = Bytes(std::ssize(*program));
  executor.static_pods = *zip;
  executor.info =
      std::make_shared<const Json>(executor_info(executor, arguments, options.mesos_user));
  return payload;
}

}  // namespace minion::scheduler
