// Starts one container: gathers what it needs, makes it, and runs it.
#pragma once

#include "executor/pods/containers/start_backoff.h"
#include "executor/pods/lifecycle/steps.h"
#include "executor/pods/node_context.h"
#include "executor/volumes/pod_volumes.h"

namespace minion::executor {

class ContainerStarter {
 public:
  template <class T = void>
  using Attempt = tl::expected<T, StartError>;

  ContainerStarter(const NodeContext& node, PodVolumes& volumes) : node_(node), volumes_(volumes) {}

  // Records events as it goes. It may be cancelled at any point.
  Task<Attempt<>> start(PodContext context, Steps::Start step,
                        std::vector<kube::ContainerPort> ports);

 private:
  Task<Attempt<ContainerPlan>> plan_infra(const PodContext& context,
                                          const std::vector<kube::ContainerPort>& ports);
  Task<Attempt<ContainerPlan>> plan_member(const PodContext& context, const kube::Container& spec,
                                           int attempt);
  Task<Attempt<Image>> provide_image(const kube::Pod& pod, const kube::Container& spec);
  Task<Result<StringMap>> gather_environment(const PodContext& context,
                                             const kube::Container& spec);
  tl::unexpected<StartError> fail_with(const kube::Pod& pod, std::string_view container,
                                       std::string reason, const Error& cause) const;

  const NodeContext& node_;
  PodVolumes& volumes_;
};

}  // namespace minion::executor
