// What all pods of a node share.
#pragma once

#include "executor/api/api_link.h"
#include "executor/options.h"

namespace minion::executor {

struct PodSite {
  Loop& loop;
  const Options& options;
  Runtime& runtime;
  ApiLink* api;  // Null on a node that has no API server.
  std::string host_ip;
  contract::CpuAndMemory capacity;

  // Each tells the log, and whoever describes the pod. `container` may be empty.
  void note(const kube::Pod& pod, std::string_view container, std::string_view reason,
            std::string_view message) const;
  void warn(const kube::Pod& pod, std::string_view container, std::string_view reason,
            std::string_view message) const;
};

}  // namespace minion::executor
