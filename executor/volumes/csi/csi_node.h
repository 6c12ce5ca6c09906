// Tells the cluster of a node's drivers: in its CSINode, and in its Node's topology labels.
#pragma once

#include "executor/node/api_connection.h"
#include "executor/volumes/csi/registry.h"

namespace minion::executor::csi {

// On the Node. The CSINode has replaced it, but some drivers still read it.
constexpr std::string_view kNodeIdAnnotation = "csi.volume.kubernetes.io/nodeid";

class CsiNodeWriter {
 public:
  // The references must outlive it.
  CsiNodeWriter(ApiConnection& api, const Registry& registry);

  // Call it when the drivers or the Node may have changed.
  void sync_soon() { due_.notify(); }

 private:
  Task<> run();
  Task<Result<>> sync(kube::Meta node);
  Task<Result<bool>> label_node(const kube::Meta& node, DriverPointer driver);
  Task<Result<>> write_csi_node(const kube::Meta& node, Json entries, bool is_complete);

  ApiConnection& api_;
  const Registry& registry_;
  std::string written_;  // All that the last write of the CSINode depended on.
  StringMap refusals_;   // By driver.
  log::ThrottledWarning warning_{"publishing the node's CSI drivers"};
  Wakeup due_;
  Job job_;
};

}  // namespace minion::executor::csi
