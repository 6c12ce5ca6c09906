#include "executor/pods/static_pod_source.h"

#include <algorithm>
#include <set>

#include "common/base/log.h"
#include "static-pods/source.h"

namespace minion::executor {

StaticPodSource::StaticPodSource(Loop& loop, const Options& options, bool under_mesos,
                                 const std::optional<contract::Handover>& handover,
                                 Callback on_change)
    : root_dir_(options.node.root_dir),
      on_change_(std::move(on_change)),
      under_mesos_(under_mesos) {
  if (handover && (handover->on_trial || handover->accepted)) {
    read_payload((handover->on_trial ? handover->on_trial : handover->accepted)->static_pods);
  } else if (awaits_payload_) {
    // An empty file may have been cut off, so then too it waits for the agent to send the payload.
    const std::string saved = read_file(root_dir_ + kPayloadFile).value_or("");
    if (const auto reading = static_pods::read_payload(saved); !reading) {
      log::error("{}{} cannot be read ({}); the agent will send it again", root_dir_, kPayloadFile,
                 reading.error().message);
    } else if (!saved.empty()) {
      read_payload(saved);
    }
  }
  if (!options.static_pods_config.empty()) {
    if (under_mesos_) {
      log::warning(
          "Mesos does not count the pods in {}, which share the executor's resources; give "
          "--static-pods-config to the scheduler instead",
          options.static_pods_config);
    }
    watcher_.emplace(loop, static_pods::Watcher::Options{options.static_pods_config, root_dir_},
                     [this] {
                       merge();
                       on_change_();
                     });
  }
  merge();
}

void StaticPodSource::take_payload(const std::string& bytes) {
  if (!awaits_payload_) return;
  read_payload(bytes);
  if (const auto saved = replace_file(root_dir_ + kPayloadFile, bytes); !saved) {
    log::warning("{}", saved.error().message);
  }
  merge();
  on_change_();
}

void StaticPodSource::read_payload(const std::string& bytes) {
  awaits_payload_ = false;
  auto reading = static_pods::read_payload(bytes);
  if (!reading) {
    payload_problems_.push_back(
        fmt::format("{}; mend the scheduler's --static-pods-config", reading.error().message));
  } else {
    for (const static_pods::Problem& problem : reading->problems) {
      if (problem.is_error()) payload_problems_.push_back("static pod " + problem.str());
    }
    from_payload_ = std::move(reading->manifests);
    const std::string copy = root_dir_ + "/static-pods";
    const auto unpacked =
        reading->files.empty() ? remove_tree(copy) : static_pods::unpack(reading->files, copy);
    if (!unpacked) log::warning("cannot unzip the static pods: {}", unpacked.error().message);
  }
  for (const std::string& problem : payload_problems_) log::error("{}", problem);
}

void StaticPodSource::reload() {
  if (watcher_) watcher_->reload();
}

bool StaticPodSource::complete() const {
  return !awaits_payload_ && (!watcher_ || watcher_->has_been_read());
}

void StaticPodSource::merge() {
  manifests_.clear();
  if (awaits_payload_) return;
  std::set<std::string> keys;
  const auto add = [&](const static_pods::Manifest& manifest) {
    if (keys.insert(manifest.key()).second) {
      manifests_.push_back(std::make_shared<const static_pods::Manifest>(manifest));
    } else {
      log::warning("static pod {} in {} is ignored, since the scheduler ships one of that name",
                   manifest.key(), manifest.file);
    }
  };
  for (const auto& manifest : from_payload_) add(manifest);
  if (!watcher_) return;
  for (const auto& manifest : watcher_->manifests()) add(manifest);
}

bool StaticPodSource::is_uncounted(const static_pods::Manifest& manifest) const {
  return under_mesos_ &&
         std::none_of(from_payload_.begin(), from_payload_.end(),
                      [&](const auto& each) { return each.key() == manifest.key(); });
}

std::vector<std::string> StaticPodSource::problems() const {
  std::vector<std::string> all = watcher_ ? watcher_->problems() : std::vector<std::string>();
  all.insert(all.end(), payload_problems_.begin(), payload_problems_.end());
  return all;
}

}  // namespace minion::executor
