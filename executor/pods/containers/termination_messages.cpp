#include "executor/pods/containers/termination_messages.h"

#include <algorithm>

#include "common/base/within.h"

namespace minion::executor {
namespace {

// The kubelet's limits.
constexpr std::size_t kMessageBytesOfAPod = 12 << 10;
constexpr int kLogLinesInAMessage = 80;
constexpr std::size_t kLogBytesInAMessage = 2 << 10;

}  // namespace

bool TerminationMessages::gather(const kube::PodSpec& pod,
                                 const std::vector<Container>& containers) {
  std::erase_if(messages_, [&](const auto& entry) {
    return std::none_of(containers.begin(), containers.end(),
                        [&](const Container& container) { return container.id == entry.first; });
  });
  for (const Container& container : containers) {
    const kube::Container* spec = pod.find_container(container.identity.name);
    if (spec == nullptr || container.state != Container::State::kExited ||
        messages_.contains(container.id)) {
      continue;
    }
    const std::string written =
        volumes_.termination_message(spec->name, container.identity.attempt);
    if (written.empty() && spec->message_from_log && container.exit_code != 0 &&
        container.error.empty()) {
      if (!reading_.running()) reading_ = Job(node_.loop, take_from_log(container.id, spec->tty));
      return false;
    }
    messages_[container.id] = written.substr(0, kMessageBytesOfAPod / pod.containers.size());
  }
  return true;
}

Task<> TerminationMessages::take_from_log(ContainerId id, bool tty) {
  auto reading = within(
      node_.loop, 10s,
      read_log_tail(node_.runtime.streams(), id, tty, kLogLinesInAMessage, kLogBytesInAMessage));
  const auto tail = co_await reading;
  messages_[id] = tail && *tail ? **tail : "";
  on_gathered_();
}

}  // namespace minion::executor
