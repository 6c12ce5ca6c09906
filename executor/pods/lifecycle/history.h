// What each of a pod's containers has done so far, from the runtime and from the pod's last status.
#pragma once

#include "executor/pods/lifecycle/facts.h"

namespace minion::executor {

// One attempt of a container, running or ended.
struct Attempt {
  ContainerId id;
  int attempt = 0;
  int crashes = 0;
  bool in_sandbox = false;  // It joined the sandbox that runs now.
  std::string image;
  std::string image_id;
  kube::ContainerState state;
  bool in_post_start = false;
  bool started = false;  // It runs, and is past its postStart hook and its startup probe.
  bool ready = false;
  std::string failed_check;
  ContainerLimits limits;  // Those in force.
  std::optional<kube::ContainerUser> user;

  bool running() const { return state.kind == kube::ContainerState::Kind::kRunning; }
  bool succeeded() const { return !running() && state.exit_code == 0; }
};

struct ContainerHistory {
  const kube::Container* spec = nullptr;
  std::optional<Attempt> latest;
  std::optional<kube::ContainerState> before;  // How the attempt before the latest ended.
  const Container* unstarted = nullptr;        // Made for the next attempt, and not yet started.

  bool running() const { return latest && latest->running(); }
  bool is(kube::Container::Role role) const { return spec->role == role; }
};

// It points into the facts.
struct PodHistory {
  explicit PodHistory(const PodFacts& facts);

  const Container* sandbox = nullptr;        // The newest, in whatever state.
  std::vector<ContainerHistory> containers;  // In the order of the spec.
  std::vector<ContainerHistory> ephemeral;

  // One that containers can run in.
  bool has_sandbox() const {
    return sandbox != nullptr && sandbox->state == Container::State::kRunning &&
           !(sandbox->needs_link && sandbox->ip.empty());
  }
};

// As a status spells it: "RUNTIME://ID".
std::string status_id(const PodFacts& facts, const ContainerId& id);

// The API keeps whole seconds, and a status must compare equal to its stored copy.
WallTime whole_seconds(WallTime time);

}  // namespace minion::executor
