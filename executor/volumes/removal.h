#pragma once

namespace minion::executor {

// How much of a pod's files is removed. Each includes those before it.
enum class Removal {
  kNothing,
  kMemory,      // Its secrets and mounts. The pod may run again, and must then find the rest.
  kVolumes,     // All but its logs. The API server knows that the pod has finished.
  kEverything,  // The pod is deleted.
};

}  // namespace minion::executor
