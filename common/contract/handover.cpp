#include "common/contract/handover.h"

#include <sys/mman.h>

#include <cstdlib>

#include "common/base/process.h"
#include "common/base/strings.h"

namespace minion::contract {
namespace {

constexpr int kHandoverVersion = 1;

}  // namespace

Json encode_handover(const Handover& handover) {
  Json json = Json::object({{"version", kHandoverVersion},
                            {"running", encode_revision_report(handover.running)},
                            {"apiServer", handover.api_server},
                            {"rootLock", handover.root_lock}});
  if (handover.accepted) json.set("accepted", encode_order(*handover.accepted));
  if (handover.on_trial) json.set("onTrial", encode_order(*handover.on_trial));
  return json;
}

Result<Handover> decode_handover(JsonView json) {
  auto running = decode_revision_report(json["running"]);
  if (json["version"].integer() != kHandoverVersion || !running) {
    return fail("it is not of version {}", kHandoverVersion);
  }
  Handover handover{.running = std::move(*running),
                    .api_server = json["apiServer"].string(),
                    .root_lock = static_cast<int>(json["rootLock"].integer(-1))};
  for (const auto& [key, order] :
       {std::pair("accepted", &handover.accepted), std::pair("onTrial", &handover.on_trial)}) {
    if (!json[key]) continue;
    auto decoded = decode_order(json[key]);
    if (!decoded) return fail(decoded.error(), "{}", key);
    *order = std::move(*decoded);
  }
  return handover;
}

Result<Fd> write_handover(const Handover& handover) {
  Fd file(memfd_create("handover", MFD_CLOEXEC));
  if (!file) return fail_errno("cannot make a file in memory");
  const auto written = write_all(file.get(), encode_handover(handover).dump());
  if (!written) return fail(written.error(), "cannot write a file in memory");
  return file;
}

Result<std::optional<Handover>> take_handover() {
  const auto number = parse_integer(environment_variable(kHandoverVariable));
  if (!number) return std::nullopt;
  unsetenv(kHandoverVariable);
  const Fd file(static_cast<int>(*number));
  // Opening it anew gives this process an offset of its own.
  auto handover = read_file(fmt::format("/proc/self/fd/{}", file.get()))
                      .and_then(Json::parse)
                      .and_then(decode_handover);
  if (!handover) return fail(handover.error(), "cannot read what the supervisor handed over");
  return std::move(*handover);
}

}  // namespace minion::contract
