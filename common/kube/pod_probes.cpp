#include "common/kube/pod_probes.h"

#include <algorithm>

#include "common/kube/fields.h"

namespace minion::kube {
namespace {

TcpAction decode_target(Fields& fields) {
  return {fields["host"].string(), fields["port"].string(fields["port"].dump())};
}

// The two kinds that probes and hooks share.
std::optional<Action> decode_action(Fields& fields) {
  if (const JsonView exec = fields.record("exec", {"command"})) {
    return ExecAction{exec["command"].strings()};
  }
  if (!fields.has("httpGet")) return std::nullopt;
  Fields get = fields.object("httpGet");
  const auto decode_header = [](JsonView header) {
    return std::pair(header["name"].string(), header["value"].string());
  };
  return HttpAction{decode_target(get), get.word("scheme", {"HTTP", "HTTPS"}) == "HTTPS",
                    get["path"].string(),
                    get.records("httpHeaders", {"name", "value"}).map(decode_header)};
}

std::optional<Action> decode_hook(Fields fields) {
  fields.expect_kind({"exec", "httpGet", "sleep"});
  if (const JsonView pause = fields.record("sleep", {"seconds"})) {
    return SleepAction{decode_seconds(pause["seconds"].integer())};
  }
  return decode_action(fields);
}

std::optional<Probe> decode_probe(Fields fields) {
  fields.expect_kind({"exec", "grpc", "httpGet", "tcpSocket"});
  std::optional<Action> action = decode_action(fields);
  if (fields.has("tcpSocket")) {
    Fields socket = fields.object("tcpSocket");
    action = decode_target(socket);
  }
  if (const JsonView grpc = fields.record("grpc", {"port", "service"})) {
    action = GrpcAction{{.port = grpc["port"].dump()}, grpc["service"].string()};
  }
  // Zero means the default, as in the API server.
  const auto number = [&](std::string_view key, int usual) {
    const std::int64_t given = fields[key].integer();
    return given > 0 ? static_cast<int>(std::min<std::int64_t>(given, INT32_MAX)) : usual;
  };
  Probe probe{action.value_or(Action()),        number("initialDelaySeconds", 0) * 1s,
              number("timeoutSeconds", 1) * 1s, number("periodSeconds", 10) * 1s,
              number("successThreshold", 1),    number("failureThreshold", 3)};
  if (const auto grace = fields["terminationGracePeriodSeconds"].optional_integer()) {
    probe.termination_grace = decode_seconds(*grace);
  }
  return action ? std::optional(probe) : std::nullopt;
}

}  // namespace

Checks decode_checks(Fields& container) {
  Fields hooks = container.object("lifecycle");
  return {decode_probe(container.object("startupProbe")),
          decode_probe(container.object("livenessProbe")),
          decode_probe(container.object("readinessProbe")), decode_hook(hooks.object("postStart")),
          decode_hook(hooks.object("preStop"))};
}

std::chrono::seconds decode_seconds(std::int64_t count) {
  return std::clamp<std::chrono::seconds>(count * 1s, 0s, 24h * 365 * 50);
}

}  // namespace minion::kube
