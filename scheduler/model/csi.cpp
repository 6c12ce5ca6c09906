#include "scheduler/model/csi.h"

#include "common/kube/pod_refs.h"

namespace minion::scheduler {

CsiNode decode_csi_node(JsonView object) {
  CsiNode node{kube::decode_meta(object)};
  for (const JsonView driver : object["spec"]["drivers"].items()) {
    node.drivers[driver["name"].string()] = driver["allocatable"]["count"].integer(INT64_MAX);
  }
  return node;
}

CsiDriver decode_csi_driver(JsonView object) {
  return {kube::decode_meta(object), object["spec"]["storageCapacity"].boolean()};
}

StorageCapacity decode_storage_capacity(JsonView object) {
  const JsonView most = object["maximumVolumeSize"];
  return {kube::decode_meta(object), object["storageClassName"].string(),
          decode_label_selector(object["nodeTopology"]),
          kube::decode_quantity(most ? most : object["capacity"]).value_or(Quantity()).bytes()};
}

VolumeAttachment decode_volume_attachment(JsonView object) {
  const JsonView spec = object["spec"];
  return {kube::decode_meta(object), spec["nodeName"].string(),
          spec["source"]["persistentVolumeName"].string()};
}

}  // namespace minion::scheduler
