#include "proxy/zone_watch.h"

namespace minion::proxy {

// A Node that is deleted has not moved, so its last zone stays.
ZoneWatch::ZoneWatch(kube::Client& client, const std::string& node, Callback on_change)
    : on_change_(std::move(on_change)),
      watch_(client,
             {.path = "/api/v1/nodes",
              .field_selector = "metadata.name=" + node,
              .metadata_only = true},
             {.list_begun = [] {},
              .present =
                  [this](JsonView object) {
                    set(object["metadata"]["labels"]["topology.kubernetes.io/zone"].string());
                  },
              .deleted = [](JsonView /*object*/) {},
              .list_ended = [] {}}) {}

void ZoneWatch::set(std::string zone) {
  if (zone == zone_) return;
  zone_ = std::move(zone);
  on_change_();
}

}  // namespace minion::proxy
