#include "common/contract/revision.h"

#include "common/base/strings.h"

namespace minion::contract {

Json encode_revision(const Revision& revision) {
  return Json::object({{"id", revision.id},
                       {"program", revision.program_digest},
                       {"staticPods", revision.static_pods_digest}})
      .set_unless_empty("arguments", revision.arguments);
}

Revision decode_revision(JsonView json) {
  return {json["id"].string(), json["program"].string(), json["staticPods"].string(),
          json["arguments"].strings()};
}

bool suits_running_pods(std::string_view flag, std::string_view from, std::string_view to) {
  return from == to || (flag == "allow-privileged" && from == "false");
}

std::string describe_flag_change(std::string_view flag, std::string_view from,
                                 std::string_view to) {
  return fmt::format(R"(--{} changes from "{}" to "{}")", flag, printable(from, 100),
                     printable(to, 100));
}

}  // namespace minion::contract
