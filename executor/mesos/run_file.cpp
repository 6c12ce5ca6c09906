#include "executor/mesos/run_file.h"

#include "common/base/files.h"
#include "common/base/json.h"
#include "common/base/log.h"
#include "common/contract/node_file.h"
#include "executor/mesos/task_store.h"
#include "executor/pods/static_pod_source.h"

namespace minion::executor {
namespace {

constexpr int kRunFileVersion = 1;
constexpr const char* kRunFile = "/run.json";
// This file is made in the Mesos sandbox once the root directory is that sandbox's. It is empty, so
// it still tells that when run.json has been damaged.
constexpr const char* kClaimMark = "/.minion-claimed";

}  // namespace

Result<RunFile> claim_root_dir(const std::string& root_dir, const std::string& sandbox) {
  if (sandbox.empty()) return fail("MESOS_DIRECTORY is not set, as it is by a Mesos agent");
  const std::string path = root_dir + kRunFile;
  const auto text = read_file(path);
  if (!text && path_exists(path)) return fail(text.error());
  const Json json = Json::parse(text.value_or("")).value_or(Json());
  const bool readable = json["version"].integer() == kRunFileVersion;
  if (readable && json["sandbox"].text() == sandbox) {
    return RunFile{sandbox, parse_time(json["shutdownBegan"].text())};
  }
  const bool ours = path_exists(sandbox + kClaimMark);
  if (ours || (text && !readable)) log::error("{} is damaged; it is written anew", path);
  for (const char* name :
       {TaskStore::kDirectory, StaticPodSource::kPayloadFile, contract::kNodeFile}) {
    if (ours) break;
    if (const auto removed = remove_tree(root_dir + name); !removed) return fail(removed.error());
  }
  RunFile run{sandbox};
  return write_run_file(root_dir, run)
      .and_then([&] { return replace_file(sandbox + kClaimMark, ""); })
      .map([&] { return run; });
}

Result<> write_run_file(const std::string& root_dir, const RunFile& run) {
  Json json = Json::object({{"version", kRunFileVersion}, {"sandbox", run.sandbox}});
  if (run.shutdown_began) json.set("shutdownBegan", format_time(*run.shutdown_began, 3));
  return replace_file(root_dir + kRunFile, json.dump());
}

}  // namespace minion::executor
