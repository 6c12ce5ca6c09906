#include "network/cni/plugins.h"

#include <unistd.h>

#include <algorithm>
#include <cerrno>

#include "common/base/files.h"
#include "common/base/program.h"
#include "common/base/strings.h"

namespace minion::network::cni {
namespace {

constexpr int kAttachmentVersion = 1;

Result<std::string> find_plugin(const std::string& type, const std::string& bin_dirs) {
  for (const std::string& directory : split(bin_dirs, ':')) {
    const std::string path = absolute_path(type, directory);
    if (access(path.c_str(), X_OK) == 0) return path;
  }
  return fail(Error{fmt::format("it is not in {}; install it, or set --cni-bin-dir", bin_dirs),
                    errno_code(ENOENT)});
}

// A plugin that fails prints an object with its own words.
Task<Result<std::string>> run_plugin(Loop& loop, const Call& call, const char* command,
                                     Json input) {
  const auto path = find_plugin(input["type"].string(), call.bin_dirs);
  if (!path) co_return fail(path.error());
  const Attachment& attachment = call.attachment;
  Invocation invocation{
      .command = {*path},
      .input = input.dump(),
      .variables = {fmt::format("CNI_COMMAND={}", command), "CNI_CONTAINERID=" + attachment.sandbox,
                    "CNI_NETNS=" + call.network_namespace, "CNI_IFNAME=eth0",
                    "CNI_PATH=" + call.bin_dirs,
                    fmt::format("CNI_ARGS=IgnoreUnknown=1;K8S_POD_NAMESPACE={};K8S_POD_NAME={};"
                                "K8S_POD_INFRA_CONTAINER_ID={};K8S_POD_UID={}",
                                attachment.pod.ns, attachment.pod.name, attachment.sandbox,
                                attachment.pod.uid)},
      .keeps_output = true};
  const auto exit = co_await run_to_exit(loop, std::move(invocation));
  if (!exit) co_return fail(exit.error());
  if (exit->code == 0) co_return exit->output;
  const Json error = Json::parse(exit->output).value_or(Json());
  const std::string words = error["msg"].string(exit->first_line) + " " + error["details"].string();
  co_return fail("it exited with {}: {}", exit->code, printable(trim(words)));
}

}  // namespace

Json encode_attachment(const Attachment& attachment) {
  const kube::Meta& pod = attachment.pod;
  return Json::object(
      {{"version", kAttachmentVersion},
       {"sandbox", attachment.sandbox},
       {"metadata",
        Json::object({{"namespace", pod.ns}, {"name", pod.name}, {"uid", pod.uid.str()}})},
       {"config", attachment.config},
       {"ports", Json::array_of(attachment.ports, encode_host_port)},
       {"result", attachment.result}});
}

Result<Attachment> decode_attachment(JsonView json) {
  if (json["version"].integer() != kAttachmentVersion) return fail("its version is not known");
  Attachment attachment{.sandbox = json["sandbox"].string(),
                        .pod = kube::decode_meta(json),
                        .config = json["config"],
                        .result = json["result"]};
  for (const JsonView item : json["ports"].items()) {
    const auto port = decode_host_port(item);
    if (!port) return fail(port.error());
    attachment.ports.push_back(*port);
  }
  return attachment;
}

Task<Result<Json>> add(Loop& loop, Call call) {
  const Attachment& attachment = call.attachment;
  Json result;
  for (const JsonView plugin : attachment.config["plugins"].items()) {
    const auto output = co_await run_plugin(
        loop, call, "ADD", plugin_input(attachment.config, plugin, attachment.ports, result));
    const Result<Json> parsed = output.and_then(Json::parse);
    if (!parsed) co_return fail(parsed.error(), "the CNI plugin {}", plugin["type"].text());
    result = *parsed;
  }
  co_return result;
}

Task<Result<>> del(Loop& loop, Call call) {
  const Attachment& attachment = call.attachment;
  std::vector<JsonView> plugins = attachment.config["plugins"].items();
  std::ranges::reverse(plugins);
  Result<> outcome;
  for (const JsonView plugin : plugins) {
    const auto output = co_await run_plugin(
        loop, call, "DEL",
        plugin_input(attachment.config, plugin, attachment.ports, attachment.result));
    // After an ADD that failed, a plugin may fail again for the same cause, such as a bad setting.
    if (output || !attachment.result || !outcome) continue;
    outcome = fail(output.error(), "the CNI plugin {}", plugin["type"].text());
  }
  co_return outcome;
}

}  // namespace minion::network::cni
