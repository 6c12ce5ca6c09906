#include "common/contract/upgrade.h"

#include <algorithm>

#include "common/base/encoding.h"
#include "common/base/enums.h"

namespace minion::contract {
namespace {

constexpr int kUpgradeMessageVersion = 1;
constexpr std::string_view kOrderType = "upgrade";
constexpr std::string_view kQueryType = "revisionQuery";
constexpr std::string_view kRevisionReportType = "revision";

Json upgrade_message(std::string_view type) {
  return Json::object({{"version", kUpgradeMessageVersion}, {"type", type}});
}

bool is_upgrade_message(JsonView json, std::string_view type) {
  return json["version"].integer() == kUpgradeMessageVersion && json["type"].text() == type;
}

Duration decode_milliseconds(JsonView json) {
  return std::chrono::milliseconds(std::clamp<std::int64_t>(json.integer(), 0, 24h * 365 / 1ms));
}

}  // namespace

Json encode_order(const UpgradeOrder& order) {
  return upgrade_message(kOrderType)
      .set("attempt", order.attempt)
      .set("revision", encode_revision(order.revision))
      .set("programUrl", order.program_url)
      .set("programBytes", order.program_size.count)
      .set("staticPods", base64_encode(order.static_pods))
      .set("size", encode_size(order.needs.size))
      .set("ports", Json::array_of(order.needs.ports, [](int port) { return port; }))
      .set("minReadyMilliseconds", order.min_ready / 1ms)
      .set("timeoutMilliseconds", order.timeout / 1ms);
}

Result<UpgradeOrder> decode_order(JsonView json) {
  if (!is_upgrade_message(json, kOrderType)) return fail("it is no order to upgrade");
  auto static_pods = base64_decode(json["staticPods"].text());
  if (!static_pods) return fail(static_pods.error(), "the order's static pods");
  const auto decode_port = [](JsonView port) { return static_cast<int>(port.integer()); };
  return UpgradeOrder{.attempt = json["attempt"].string(),
                      .revision = decode_revision(json["revision"]),
                      .program_url = json["programUrl"].string(),
                      .program_size = Bytes(json["programBytes"].integer()),
                      .static_pods = std::move(*static_pods),
                      .needs = {decode_size(json["size"]), json["ports"].map(decode_port)},
                      .min_ready = decode_milliseconds(json["minReadyMilliseconds"]),
                      .timeout = decode_milliseconds(json["timeoutMilliseconds"])};
}

Json encode_query(const RevisionQuery& query) {
  return upgrade_message(kQueryType).set("calledOff", query.called_off);
}

std::optional<RevisionQuery> decode_query(JsonView json) {
  if (!is_upgrade_message(json, kQueryType)) return std::nullopt;
  return RevisionQuery{json["calledOff"].string()};
}

std::string_view to_string(UpgradeStage stage) {
  constexpr std::array kNames = {"downloading", "waiting for Mesos", "waiting for pods", "on trial",
                                 "failed"};
  return kNames.at(static_cast<std::size_t>(stage));
}

std::string UpgradeStatus::str() const {
  return fmt::format("{}{}{}", to_string(stage), message.empty() ? "" : ": ", message);
}

Json encode_upgrade_status(const std::optional<UpgradeStatus>& status) {
  if (!status) return {};
  return Json::object({{"attempt", status->attempt},
                       {"revision", status->revision},
                       {"stage", to_string(status->stage)},
                       {"message", status->message}});
}

// A stage that a later release adds counts as one of those that can still be dropped.
std::optional<UpgradeStatus> decode_upgrade_status(JsonView json) {
  if (!json) return std::nullopt;
  const auto stage = parse_enum(json["stage"].text(), UpgradeStage::kFailed);
  return UpgradeStatus{json["attempt"].string(), printable(json["revision"].text(), 100),
                       stage.value_or(UpgradeStage::kDownloading),
                       printable(json["message"].text(), 1000)};
}

Json encode_revision_report(const RevisionReport& report) {
  return upgrade_message(kRevisionReportType)
      .set("revision", encode_revision(report.revision))
      .set("programVersion", report.version)
      .set("podFlags", report.pod_flags)
      .set_unless_empty("upgrade", encode_upgrade_status(report.upgrade));
}

std::optional<RevisionReport> decode_revision_report(JsonView json) {
  if (!is_upgrade_message(json, kRevisionReportType)) return std::nullopt;
  return RevisionReport{decode_revision(json["revision"]), json["programVersion"].string(),
                        json["podFlags"].string_map(), decode_upgrade_status(json["upgrade"])};
}

}  // namespace minion::contract
