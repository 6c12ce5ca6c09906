#include "scheduler/init/kubeadm.h"

#include "common/base/strings.h"
#include "scheduler/model/version.h"

namespace minion::scheduler::init {
namespace {

Arguments kubeadm_command(std::string_view words) {
  return split(fmt::format("kubeadm {} --config=/dev/stdin", words), ' ');
}

// "existing" also keeps a member that has lost its data from founding a second cluster.
Json with_etcd_members(Json cluster, const std::string& members) {
  if (members.empty()) return cluster;
  Json local = cluster["etcd"]["local"];
  Json arguments = local["extraArgs"];
  arguments.push(Json::object({{"name", "initial-cluster"}, {"value", members}}))
      .push(Json::object({{"name", "initial-cluster-state"}, {"value", "existing"}}));
  return cluster.set("etcd", Json::object({{"local", local.set("extraArgs", arguments)}}));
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
                     with_etcd_members(cluster_, record_.etcd_members).dump());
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
