// A node's surroundings, all fake, in simulated time.
#pragma once

#include <gmock/gmock.h>

#include "common/contract/names.h"
#include "executor/pods/node_context.h"
#include "executor/runtime/logs/pod_logs.h"
#include "support/temp_dir.h"
#include "test/fakes/machine.h"
#include "test/fakes/network.h"

namespace minion::executor {

class OnFakeMachine : public testing::Test {
 protected:
  static constexpr const char* kOneContainer = R"("containers": [{"name": "a", "image": "i:1"}])";

  OnFakeMachine() {
    log::set_sink([](log::Level /*level*/, std::string_view /*message*/) {});
    api_.put("nodes", Json().set("metadata", Json::object({{"name", "n1"}, {"uid", "node"}})));
  }
  ~OnFakeMachine() override { log::set_sink(nullptr); }

  void pass(Duration time) { timeline_.run_for(time); }

  // A pod's name is one letter, which is also a hexadecimal digit.
  static kube::Uid uid_of(const std::string& pod) { return kube::Uid(std::string(32, pod.at(0))); }
  static mesos::TaskId task_of(const std::string& pod) {
    return mesos::TaskId(fmt::format("pod.{}.1", uid_of(pod)));
  }

  // `spec` is the inside of a JSON object.
  void bind_pod(const std::string& name, const std::string& spec = kOneContainer) {
    const Json annotations = Json().set(contract::kTaskIdAnnotation, task_of(name).str());
    const Json metadata = Json::object({{"namespace", "ns"},
                                        {"name", name},
                                        {"uid", uid_of(name).str()},
                                        {"creationTimestamp", format_time(timeline_.wall())},
                                        {"annotations", annotations}});
    api_.put("pods",
             Json::object({{"metadata", metadata},
                           {"spec", Json::parse(R"({"nodeName": "n1", )" + spec + "}").value()}}));
  }

  bool exists(const std::string& pod) const { return static_cast<bool>(api_.find("pods", pod)); }
  kube::PodStatus stored_status(const std::string& pod) const {
    return kube::decode_pod_status(api_.find("pods", pod)["status"]);
  }
  bool has_files(const std::string& pod) const {
    const auto names = list_directory(machine_.instance().disk_dir() + "/" + uid_of(pod).str());
    return names && !names->empty();
  }
  // Gives the pod's running container a log, as a runtime would, and returns its path.
  std::string write_log(const std::string& pod) const {
    const PodLogOptions& options = machine_.options.runtime.logs;
    for (const auto& [id, container] : engine_.containers()) {
      const ContainerIdentity& identity = container.identity;
      if (container.state != Container::State::kRunning || identity.is_sandbox() ||
          identity.pod_name != pod)
        continue;
      const ContainerLog log =
          name_container_log(options, machine_.instance(), id, identity).value();
      EXPECT_TRUE(record_container_log(log));
      make_log_directory(log).value().create_file(log.file_name()).value();
      return log.path();
    }
    return "";
  }
  std::ptrdiff_t count_events(const std::string& reason) const {
    return std::count(api_.event_reasons.begin(), api_.event_reasons.end(), reason);
  }

  // Each is "POD/CONTAINER", and sandboxes are left out.
  std::vector<std::string> running() const {
    std::vector<std::string> names;
    for (const auto& [id, container] : engine_.containers()) {
      if (container.state != Container::State::kRunning || container.identity.is_sandbox())
        continue;
      names.push_back(container.identity.pod_name + "/" + container.identity.name);
    }
    return names;
  }

  ContainerId running_id(const std::string& name) const {
    for (const auto& [id, container] : engine_.containers()) {
      if (container.state == Container::State::kRunning && container.identity.name == name) {
        return id;
      }
    }
    ADD_FAILURE() << name << " does not run";
    return {};
  }

  test::TempDir directory_;
  fakes::Timeline timeline_;
  fakes::ContainerEngine engine_{timeline_};
  fakes::ApiServer api_{timeline_};
  fakes::AgentApi agent_{timeline_};
  fakes::Machine machine_{directory_.path(), engine_, api_, agent_};
};

// What Node makes before it has a PodManager.
class WithNodeContext : public OnFakeMachine {
 protected:
  // The first is called when a pod's containers have changed, and the second after any change.
  virtual void containers_changed(const kube::Uid& pod) = 0;
  virtual void anything_changed() = 0;

  NodeContext make_context() {
    return {loop_,
            machine_.options,
            dependencies_.instance,
            dependencies_.machine,
            *runtime_,
            network_,
            &connection_,
            "10.0.0.1",
            dependencies_.make_transport({})};
  }

  fakes::SimulatedLoop loop_{timeline_, 1};
  Dependencies dependencies_ = machine_.dependencies(loop_);
  std::unique_ptr<Runtime> runtime_ =
      dependencies_
          .open_runtime({.state_changed = [this] { anything_changed(); },
                         .containers_changed =
                             [this](const kube::Uid& pod) {
                               containers_changed(pod);
                               anything_changed();
                             }})
          .value();
  ApiConnection connection_{loop_,
                            {.server = fakes::ApiServer::kUrl},
                            dependencies_.make_transport,
                            {.identity = {"n1"}, .under_mesos = true},
                            dependencies_.instance.memory_dir(),
                            [this] { anything_changed(); }};
  fakes::Network network_;
};

}  // namespace minion::executor
