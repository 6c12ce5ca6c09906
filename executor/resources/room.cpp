#include "executor/resources/room.h"

namespace minion::executor {

std::optional<ResizePending> check_room(contract::CpuAndMemory wanted,
                                        contract::CpuAndMemory allocated, const Room& room) {
  const contract::CpuAndMemory available = larger(room.available, allocated);
  if (available.covers(wanted)) return std::nullopt;
  const bool infeasible = room.capacity && !larger(*room.capacity, available).covers(wanted);
  const contract::CpuAndMemory most = infeasible ? *room.capacity : available;
  const bool of_cpu = wanted.cpu > std::max(most.cpu, available.cpu);
  return ResizePending{infeasible,
                       fmt::format("Node didn't have enough {}: {}, requested: {}, {}: {}",
                                   infeasible ? "capacity" : "resource", of_cpu ? "cpu" : "memory",
                                   of_cpu ? wanted.cpu.count : wanted.memory.count,
                                   infeasible ? "capacity" : "available",
                                   of_cpu ? most.cpu.count : most.memory.count)};
}

}  // namespace minion::executor
