// Decides what more to take from Mesos for a pod or the minion, and what to give back. No I/O.
#pragma once

#include <optional>

#include "executor/resources/holdings.h"

namespace minion::executor {

struct OwnerFacts {
  contract::CpuAndMemory base;  // What its own task holds, or the executor. That cannot change.
  Extensions extensions;
  contract::CpuAndMemory promised;  // Its size, or that of a resize which waits for room.
  Bytes latest_use;
  Bytes sustained_use;  // The lower of the last two samples.
  Bytes peak_use;       // Over UsageHistory::kWindow.
  std::optional<Bytes> memory_limit;
  bool keeps_all = false;  // It is shrinking or stopping, and may still use all that it holds.

  contract::CpuAndMemory held() const { return base + total_of(extensions); }
};

struct ExtensionPlan {
  struct Request {
    enum class Purpose {
      kGrowth,       // The owner uses more memory than it holds.
      kResize,       // It is promised more than it holds.
      kReplacement,  // One task of the right size is to take the place of its extensions.
    };
    Purpose purpose = Purpose::kGrowth;
    contract::CpuAndMemory size;
    Extensions expendable;  // See contract::ExtensionRequest.

    bool operator==(const Request&) const = default;
  };

  Extensions give_back;
  std::optional<Request> request;
};

ExtensionPlan plan_extensions(const OwnerFacts& owner);

}  // namespace minion::executor
