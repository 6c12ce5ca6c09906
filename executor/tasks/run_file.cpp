#include "executor/tasks/run_file.h"

#include "common/base/files.h"
#include "common/base/json.h"

namespace minion::executor {
namespace {

constexpr int kRunFileVersion = 1;
constexpr const char* kRunFile = "/run.json";

}  // namespace

Result<RunFile> claim_root_dir(const std::string& root_dir, const std::string& sandbox) {
  const auto text = read_file(root_dir + kRunFile);
  if (!text && path_exists(root_dir + kRunFile)) return fail(text.error());
  const Json json = Json::parse(text.value_or("")).value_or(Json());
  if (json["version"].integer() == kRunFileVersion && json["sandbox"].text() == sandbox) {
    return RunFile{sandbox, parse_time(json["shutdownBegan"].text())};
  }
  for (const char* name : {"/tasks", "/static-pods.payload", "/node.json"}) {
    if (const auto removed = remove_tree(root_dir + name); !removed) return fail(removed.error());
  }
  RunFile run{sandbox};
  return write_run_file(root_dir, run).map([&] { return run; });
}

Result<> write_run_file(const std::string& root_dir, const RunFile& run) {
  Json json = Json::object({{"version", kRunFileVersion}, {"sandbox", run.sandbox}});
  if (run.shutdown_began) json.set("shutdownBegan", format_time(*run.shutdown_began, 3));
  return replace_file(root_dir + kRunFile, json.dump());
}

}  // namespace minion::executor
