#include "scheduler/init/kubeadm.h"

#include "common/base/strings.h"
#include "scheduler/model/version.h"

namespace minion::scheduler::init {
namespace {

Arguments kubeadm_command(std::string_view words) {
  return split(fmt::format("kubeadm {} --config=/dev/stdin", words), ' ');
}

// Adds to a component's extraArgs, unless the operator has given that flag.
Json with_flag(Json component, std::string_view name, std::string_view value) {
  Json flags = component["extraArgs"];
  for (const JsonView flag : flags.items()) {
    if (flag["name"].text() == name) return component;
  }
  return component.set("extraArgs", flags.push(Json::object({{"name", name}, {"value", value}})));
}

Json with_own_flags(Json cluster, const std::string& etcd_members) {
  // Without this, open watches hold up an API server that is stopping for a minute.
  cluster.set("apiServer", with_flag(cluster["apiServer"], "shutdown-send-retry-after", "true"));
  if (etcd_members.empty()) return cluster;
  const Json local = with_flag(with_flag(cluster["etcd"]["local"], "initial-cluster", etcd_members),
                               "initial-cluster-state", "existing");
  return cluster.set("etcd", Json::object({{"local", local}}));
}

}  // namespace

Result<std::string> find_kubeadm_version(Host& host) {
  const auto output = host.ask({"kubeadm", "version", "--output=short"});
  if (!output) return fail("{}; put kubeadm 1.34 or later on root's PATH", output.error().message);
  const std::string version(trim(*output));
  if (Release::parse(version) < kOldestKubernetes)
    return fail("kubeadm is {}; put 1.34 or later on root's PATH", printable(version));
  return version;
}

std::string Kubeadm::configuration() const {
  // Nothing uses the socket. Without one kubeadm looks for a runtime, and fails if it finds two.
  const Json own =
      Json::object({{"apiVersion", cluster_["apiVersion"]},
                    {"kind", "InitConfiguration"},
                    {"localAPIEndpoint", Json::object({{"advertiseAddress", record_.address}})},
                    {"nodeRegistration",
                     Json::object({{"name", record_.name}, {"criSocket", "unix:///dev/null"}})}});
  return fmt::format("---\n{}\n---\n{}\n", own.dump(),
                     with_own_flags(cluster_, record_.etcd_members).dump());
}

Result<std::string> Kubeadm::ask(std::string_view words) const {
  return host_.ask(kubeadm_command(words), configuration());
}

Result<> Kubeadm::run(std::string_view words) const {
  return host_.run(kubeadm_command(words), configuration());
}

Result<StringMap> Kubeadm::images() const {
  return ask("config images list").map([](const std::string& list) {
    StringMap images;
    for (const std::string& image : split(trim(list), '\n')) {
      const std::string name = base_name(image);
      images[name.substr(0, name.find(':'))] = image;
    }
    return images;
  });
}

}  // namespace minion::scheduler::init
