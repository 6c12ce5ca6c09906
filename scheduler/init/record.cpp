#include "scheduler/init/record.h"

namespace minion::scheduler::init {
namespace {

constexpr int kRecordVersion = 1;

}  // namespace

Result<> Record::save(Host& host) const {
  Json json = Json::object({{"version", kRecordVersion}, {"name", name}, {"address", address}});
  json.set_unless_empty("joining", joining)
      .set_unless_empty("etcdMembers", etcd_members)
      .set_unless_empty("applied", applied);
  if (changing) json.set("changing", true);
  return host.write(kRecordFile, json.dump_indented());
}

Result<std::optional<Record>> read_record() {
  if (!path_exists(kRecordFile)) return std::nullopt;
  const auto text = read_file(kRecordFile);
  if (!text) return fail("{}; run this as root", text.error().message);
  const auto json = Json::parse(*text);
  if (!json)
    return fail("{} is damaged: {}; restore it from a backup", kRecordFile, json.error().message);
  if ((*json)["version"].integer() != kRecordVersion)
    return fail("{} is not of version {}; use the release that wrote it", kRecordFile,
                kRecordVersion);
  return Record{(*json)["name"].string(),    (*json)["address"].string(),
                (*json)["joining"].string(), (*json)["etcdMembers"].string(),
                (*json)["applied"],          (*json)["changing"].boolean()};
}

}  // namespace minion::scheduler::init
