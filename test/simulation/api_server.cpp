#include "api_server.h"

namespace minion::simulation {

void ApiServer::request(Lifetime& client, const CanReach& reach,
                        const std::function<Callback()>& work) {
  const auto answer = std::make_shared<Callback>();
  const Callback conclude = client.guard([this, &client, reach, work, answer] {
    if (*answer) return (*answer)();
    client.after(world_.between(250ms, 3s),
                 [this, &client, reach, work] { request(client, reach, work); });
  });
  world_.after(world_.latency(), [this, reach, work, answer, conclude] {
    if (reach() && !world_.strikes(Fault::kLostRequest, 15)) *answer = work();
    if (world_.strikes(Fault::kLostAnswer, 15)) *answer = nullptr;
    world_.after(world_.latency(), conclude);
  });
}

void ApiServer::create_pod(std::string_view prefix, Pod pod) {
  const std::size_t number = pod_names_.size() + 1;
  pod.meta.name = fmt::format("{}{}", prefix, number);
  // The executor takes only a directory with a name like this for a pod's.
  pod.meta.uid = kube::Uid(fmt::format("{}{:04}", kUidPrefix, number));
  pod.meta.created = world_.wall();
  pod_names_[pod.meta.uid] = pod.meta.name;
  world_.note("api: pod {} is created", pod.meta.name);
  pods.put(std::move(pod));
}

std::string ApiServer::name_of(const kube::Uid& pod) const {
  const std::string* name = find_in(pod_names_, pod);
  return name != nullptr ? *name : "";
}

void ApiServer::delete_pod(const std::string& name, std::chrono::seconds grace) {
  const PodPointer present = pods.find(name);
  if (!present) return;
  const bool at_once = grace == 0s || !present->bound() || present->finished();
  world_.note("api: pod {} is {}", name, at_once ? "gone" : "terminating");
  if (at_once) return pods.erase(name);
  if (present->terminating()) return;
  Pod pod = *present;
  pod.meta.deletion_time = world_.wall() + grace;
  pod.meta.deletion_grace = grace;
  pods.put(std::move(pod));
}

void ApiServer::expire_a_watch() {
  if (!pods.watches.empty()) world_.pick(pods.watches)->interrupt();
  if (!nodes.watches.empty() && world_.one_in(2)) world_.pick(nodes.watches)->interrupt();
}

}  // namespace minion::simulation
