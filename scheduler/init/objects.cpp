#include "scheduler/init/objects.h"

#include "common/base/strings.h"
#include "common/base/wait.h"
#include "common/kube/client.h"
#include "common/kube/meta.h"
#include "scheduler/model/manifests.h"

namespace minion::scheduler::init {
namespace {

constexpr std::string_view kDnsImageAnnotation = "k8s.mesosphere.io/kubeadmImage";

using ApiCalls = std::function<Result<>(kube::Client&)>;

// Repeats the calls while the API server is too new or too busy to take them.
Result<> as_administrator(Host& host, const std::string& what, const ApiCalls& calls) {
  return host.wait_for(what, [&]() -> Result<> {
    auto config = kube::load_kubeconfig(kAdminKubeconfig);
    if (!config) return hopeless(config.error().message);
    kube::Client client(host.loop(), std::move(*config));
    const Result<> outcome = calls(client);
    return outcome || !outcome.error().is(kube::Reason::kInvalid)
               ? outcome
               : hopeless(outcome.error().message);
  });
}

// For each kind in our manifests, the resource is the kind with an "s".
std::string collection_of(JsonView object) {
  const std::string version = object["apiVersion"].string();
  return kube::object_path(version == "v1" ? "api/v1" : "apis/" + version,
                           to_lower(object["kind"].text()) + "s",
                           object["metadata"]["namespace"].text());
}

std::string path_of(JsonView object) {
  return collection_of(object) + "/" + http::escape(object["metadata"]["name"].text());
}

Result<> apply_all(kube::Client& client, const std::vector<Json>& objects) {
  for (const Json& object : objects) {
    const std::string path = path_of(object) + "?fieldManager=minion-scheduler-init&force=true";
    const auto applied =
        wait_for(client.loop(), client.patch(path, kube::PatchType::kApply, object), 1min);
    if (!applied) return fail(applied.error());
  }
  return {};
}

Result<> create_missing(kube::Client& client, const std::vector<Json>& objects) {
  for (const Json& object : objects) {
    // A Service that exists is refused for its address, and not as a conflict.
    auto outcome = wait_for(client.loop(), client.get(path_of(object)), 1min);
    if (!outcome && outcome.error().is(kube::Reason::kNotFound))
      outcome = wait_for(client.loop(), client.create(collection_of(object), object), 1min);
    if (!outcome) return fail(outcome.error());
  }
  return {};
}

// The annotation has the image that was set last, so that one which the operator has set stays.
Result<> follow_dns_image(kube::Client& client, const std::string& image) {
  constexpr const char* kPath = "/apis/apps/v1/namespaces/kube-system/deployments/coredns";
  const auto deployment = wait_for(client.loop(), client.get(kPath), 1min);
  if (!deployment) return fail(deployment.error());
  if (kube::decode_meta(*deployment).annotation(kDnsImageAnnotation) == image) return {};
  const Json containers = Json::array({Json::object({{"name", "coredns"}, {"image", image}})});
  const Json patch = Json::object(
      {{"metadata", Json().set("annotations", Json().set(kDnsImageAnnotation, image))},
       {"spec", Json().set("template", Json().set("spec", Json().set("containers", containers)))}});
  return wait_for(client.loop(), client.patch(kPath, kube::PatchType::kStrategic, patch), 1min)
      .map([](const Json& /*patched*/) {});
}

// Empty if the pod is ready.
std::string what_pod_waits_for(JsonView pod) {
  std::string cause = "it is starting";
  for (const JsonView condition : pod["status"]["conditions"].items()) {
    if (condition["type"].text() == "Ready" && condition["status"].text() == "True") return "";
    if (condition["type"].text() == "PodScheduled") cause = condition["message"].string(cause);
  }
  for (const JsonView container : pod["status"]["containerStatuses"].items()) {
    const JsonView waiting = container["state"]["waiting"];
    cause = waiting["message"].string(waiting["reason"].string(cause));
  }
  return fmt::format("{}: {}", pod["metadata"]["name"].text(), printable(cause));
}

}  // namespace

Result<> wait_for_endpoint(Host& host, const Plan& plan) {
  return as_administrator(
      host, plan.server + " to lead to an API server", [](kube::Client& client) {
        return wait_for(client.loop(), client.get("/version")).map([](const Json& /*version*/) {});
      });
}

Result<> create_objects(Host& host, const Plan& plan) {
  for (const RbacFile& file : rbac_files(plan.options.settings)) {
    auto applied =
        as_administrator(host, "the API server to apply " + file.name,
                         [&](kube::Client& client) { return apply_all(client, file.objects); });
    if (!applied) return applied;
  }
  if (!plan.dns_address) return {};
  const auto image = plan.images.find("coredns");
  if (image == plan.images.end())
    return fail("kubeadm names no image for CoreDNS; remove dns.disabled from {}", kClusterFile);
  const std::vector<Json> objects =
      coredns_objects({plan.dns_address->str(), plan.cluster.domain, image->second,
                       plan.options.settings.scheduler_name});
  return as_administrator(host, "the API server to create CoreDNS, of " + image->second,
                          [&](kube::Client& client) {
                            return create_missing(client, objects).and_then([&] {
                              return follow_dns_image(client, image->second);
                            });
                          });
}

Result<> wait_for_dns(Host& host, const Plan& plan) {
  if (!plan.dns_address) return {};
  return as_administrator(host, "CoreDNS to run on an agent", [](kube::Client& client) -> Result<> {
    const auto pods = wait_for(
        client.loop(),
        client.get("/api/v1/namespaces/kube-system/pods?labelSelector=k8s-app%3Dkube-dns"));
    if (!pods) return fail(pods.error());
    std::string cause = "it has no pod yet";
    for (const JsonView pod : (*pods)["items"].items()) {
      cause = what_pod_waits_for(pod);
      if (cause.empty()) return {};
    }
    return fail("{}", cause);
  });
}

}  // namespace minion::scheduler::init
