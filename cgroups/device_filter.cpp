#include "cgroups/device_filter.h"

#include <fcntl.h>
#include <linux/bpf.h>
#include <sys/syscall.h>
#include <unistd.h>

#include <algorithm>
#include <cstring>
#include <vector>

#include "common/base/files.h"

namespace minion::cgroups {
namespace {

using FilterIds = std::vector<std::uint32_t>;

// The kernel refuses a request unless all of the union that it does not use is zero.
struct BpfRequest {
  BpfRequest() { std::memset(&fields, 0, sizeof(fields)); }
  int send(bpf_cmd command) {
    return static_cast<int>(syscall(SYS_bpf, command, &fields, sizeof(fields)));
  }
  bpf_attr fields;
};

// The filters attached to the cgroup and to its ancestors.
Result<FilterIds> filters_in_force(const Fd& cgroup) {
  FilterIds ids(256);
  BpfRequest request;
  request.fields.query.target_fd = static_cast<std::uint32_t>(cgroup.get());
  request.fields.query.attach_type = BPF_CGROUP_DEVICE;
  request.fields.query.query_flags = BPF_F_QUERY_EFFECTIVE;
  request.fields.query.prog_ids = reinterpret_cast<std::uintptr_t>(ids.data());
  request.fields.query.prog_cnt = static_cast<std::uint32_t>(ids.size());
  if (request.send(BPF_PROG_QUERY) != 0) return fail_errno("cannot list device filters");
  ids.resize(request.fields.query.prog_cnt);
  return ids;
}

Result<> attach_filter(std::uint32_t id, const Fd& cgroup) {
  BpfRequest lookup;
  lookup.fields.prog_id = id;
  const Fd filter(lookup.send(BPF_PROG_GET_FD_BY_ID));
  if (!filter) return fail_errno("cannot open the device filter {}", id);

  BpfRequest request;
  request.fields.target_fd = static_cast<std::uint32_t>(cgroup.get());
  request.fields.attach_bpf_fd = static_cast<std::uint32_t>(filter.get());
  request.fields.attach_type = BPF_CGROUP_DEVICE;
  request.fields.attach_flags = BPF_F_ALLOW_MULTI;  // Then every one of them must allow an access.
  if (request.send(BPF_PROG_ATTACH) != 0) return fail_errno("cannot attach a device filter");
  return {};
}

}  // namespace

Result<> copy_device_filters(const std::string& from, const std::string& to) {
  const auto wanted = open_file(from, O_RDONLY | O_DIRECTORY).and_then(filters_in_force);
  if (!wanted) return fail(wanted.error(), "{}", from);
  const auto target = open_file(to, O_RDONLY | O_DIRECTORY);
  const auto present = target.and_then(filters_in_force);
  if (!present) return fail(present.error(), "{}", to);

  for (const std::uint32_t id : *wanted) {
    if (std::find(present->begin(), present->end(), id) != present->end()) continue;
    if (auto attached = attach_filter(id, *target); !attached) {
      return fail(attached.error(), "{}", to);
    }
  }
  return {};
}

}  // namespace minion::cgroups
