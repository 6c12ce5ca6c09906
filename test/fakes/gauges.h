// A host whose memory, pids and one disk are as full as a test says.
#pragma once

#include <functional>

#include "executor/eviction/host_gauges.h"

namespace minion::fakes {

class Gauges final : public executor::eviction::HostGauges {
 public:
  using Supply = executor::eviction::Supply;
  using FileSystemSupply = executor::eviction::FileSystemSupply;
  using FileSystemIdentity = executor::eviction::FileSystemIdentity;

  Supply machine_memory{mebibytes(4096).count, mebibytes(4096).count};
  Supply machine_pids{100'000, 100'000};
  std::function<FileSystemSupply()> disk = [] {
    return FileSystemSupply{.bytes = {std::int64_t{1} << 40, std::int64_t{1} << 40}};
  };

  std::optional<Supply> memory(const std::string& cgroup) const override {
    return cgroup.empty() ? std::optional(machine_memory) : std::nullopt;
  }
  std::optional<Supply> pids(const std::string& cgroup) const override {
    return cgroup.empty() ? std::optional(machine_pids) : std::nullopt;
  }
  std::optional<Bytes> resident_memory(const std::string& /*cgroup*/) const override { return {}; }

  // The pods' files are real, so the device must be theirs.
  std::optional<FileSystemIdentity> identify(const std::string& path) const override {
    return executor::eviction::identify_file_system(path);
  }
  std::optional<FileSystemSupply> file_system(const std::string& /*path*/) const override {
    return disk();
  }
  Result<executor::eviction::FileCreations> file_creations(const std::string& /*path*/,
                                                           Duration /*longest*/) const override {
    return {};
  }
  std::string agent_dir() const override { return ""; }

  std::vector<pid_t> processes(const std::string& /*cgroup*/) const override { return {}; }
  void kill_all(const std::string& /*cgroup*/) override {}
};

}  // namespace minion::fakes
