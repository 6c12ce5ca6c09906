// The termination messages of a pod's exited containers.
#pragma once

#include <map>

#include "executor/inputs/volumes.h"
#include "executor/pods/site.h"

namespace minion::executor {

class LastWords {
 public:
  LastWords(const PodSite& site, const PodVolumes& volumes, Callback on_gathered)
      : site_(site), volumes_(volumes), on_gathered_(std::move(on_gathered)) {}

  // Says whether messages() covers all of these. If not, `on_gathered` is called when it does.
  bool gather(const kube::PodSpec& pod, const std::vector<Container>& containers);
  const std::map<ContainerId, std::string>& messages() const { return messages_; }

 private:
  Task<> take_from_log(ContainerId id, bool tty);

  const PodSite& site_;
  const PodVolumes& volumes_;
  Callback on_gathered_;
  std::map<ContainerId, std::string> messages_;
  Job reading_;
};

}  // namespace minion::executor
