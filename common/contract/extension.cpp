#include "common/contract/extension.h"

#include "common/base/strings.h"

namespace minion::contract {
namespace {

constexpr int kUsageReportVersion = 1;
constexpr std::string_view kUsageReportType = "usage";
constexpr std::string_view kExtensionPrefix = "extension";
constexpr std::string_view kMinionAsOwner = "minion";
constexpr std::string_view kPortPrefix = "port";

// The bound keeps sums over an executor's tasks from overflowing.
std::optional<std::int64_t> count_before(std::string_view unit, std::string_view text) {
  constexpr std::int64_t kMost = std::int64_t{1} << 32;
  if (!text.ends_with(unit)) return std::nullopt;
  const auto count = parse_integer(text.substr(0, text.size() - unit.size()));
  if (!count || *count < 0 || *count > kMost) return std::nullopt;
  return *count;
}

}  // namespace

std::string new_extension_token(Random& random) {
  return random.hex(12);
}

mesos::TaskId task_id_of(const Extension& extension) {
  const auto& [owner, token, size, port] = extension;
  const std::string suffix = port != 0 ? fmt::format(".{}{}", kPortPrefix, port) : "";
  return mesos::TaskId(fmt::format("{}.{}.{}.{}m.{}Mi{}", kExtensionPrefix,
                                   owner.empty() ? kMinionAsOwner : owner.str(), token,
                                   size.cpu.count, size.memory.mebibytes_rounded_up(), suffix));
}

std::optional<Extension> extension_of_task(const mesos::TaskId& task) {
  if (!task.str().starts_with(kExtensionPrefix)) return std::nullopt;
  const std::vector<std::string> parts = split(task.str(), '.');
  const bool has_port = parts.size() == 6 && parts[5].starts_with(kPortPrefix);
  if ((parts.size() != 5 && !has_port) || parts[0] != kExtensionPrefix) return std::nullopt;
  const auto port = has_port ? parse_integer(parts[5].substr(kPortPrefix.size())).value_or(0) : 0;
  if (has_port && (port < 1 || port > UINT16_MAX)) return std::nullopt;
  const auto cpu = count_before("m", parts[3]);
  const auto memory = count_before("Mi", parts[4]);
  if (!cpu || !memory) return std::nullopt;
  return Extension{kube::Uid(parts[1] == kMinionAsOwner ? "" : parts[1]),
                   parts[2],
                   {Millicpu(*cpu), mebibytes(*memory)},
                   static_cast<int>(port)};
}

Json encode_owner_usage(const OwnerUsage& usage) {
  return Json::object({{"pod", usage.owner.str()},
                       {"request", encode_size(usage.request)},
                       {"useBytes", usage.memory_use.count},
                       {"held", encode_size(usage.held)}});
}

OwnerUsage decode_owner_usage(JsonView json) {
  return {kube::Uid(json["pod"].string()), decode_size(json["request"]),
          Bytes(json["useBytes"].integer()), decode_size(json["held"])};
}

std::string encode_usage_report(const UsageReport& report) {
  const auto encode_request = [](const ExtensionRequest& request) {
    const auto id_of = [](const Extension& extension) { return task_id_of(extension).str(); };
    return Json::object({{"task", id_of(request.extension)}, {"divisible", request.divisible}})
        .set_unless_empty("expendable", Json::array_of(request.expendable, id_of));
  };
  return Json::object({{"version", kUsageReportVersion},
                       {"type", kUsageReportType},
                       {"owners", Json::array_of(report.owners, encode_owner_usage)},
                       {"requests", Json::array_of(report.requests, encode_request)}})
      .dump();
}

std::optional<UsageReport> decode_usage_report(std::string_view data) {
  const Json json = Json::parse(data).value_or(Json());
  if (json["version"].integer() != kUsageReportVersion || json["type"].text() != kUsageReportType) {
    return std::nullopt;
  }
  UsageReport report{json["owners"].map(decode_owner_usage)};
  for (const JsonView request : json["requests"].items()) {
    const auto decode = [](JsonView id) { return extension_of_task(mesos::TaskId(id.string())); };
    const auto extension = decode(request["task"]);
    if (!extension) continue;
    report.requests.push_back({*extension, request["divisible"].boolean()});
    for (const JsonView id : request["expendable"].items()) {
      if (const auto each = decode(id)) report.requests.back().expendable.push_back(*each);
    }
  }
  return report;
}

}  // namespace minion::contract
