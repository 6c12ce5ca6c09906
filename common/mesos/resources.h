// Mesos's resources, counted in integers: CPU in thousandths, memory and disk in whole MiB.
#pragma once

#include <map>
#include <optional>
#include <string>
#include <vector>

#include "common/base/json.h"
#include "common/base/units.h"

namespace minion::mesos {

class PortSet {
 public:
  struct Range {
    int first = 0;
    int last = 0;

    bool operator==(const Range&) const = default;
  };

  void add(Range range);
  void add(int port) { add({port, port}); }
  void add(const PortSet& other);
  bool remove(int port);  // Tells whether it was there.

  bool contains(int port) const;
  bool empty() const { return ranges_.empty(); }
  const std::vector<Range>& ranges() const { return ranges_; }  // In order, and apart.
  std::string str() const;                                      // "80, 31000-32000"
  bool operator==(const PortSet&) const = default;

 private:
  std::vector<Range> ranges_;
};

// Scalar resources other than CPU, memory and disk, by name, in thousandths. None is zero.
using CustomScalars = std::map<std::string, std::int64_t>;

struct Amounts {
  Millicpu cpu;
  Bytes memory;
  Bytes disk;
  PortSet ports;
  CustomScalars custom;

  Amounts& operator+=(const Amounts& other);
  bool operator==(const Amounts&) const = default;
};

// In a list of roles, "*" stands for unreserved resources, and a name for those reserved for it.
using Roles = std::vector<std::string>;
constexpr std::string_view kUnreserved = "*";

// Amounts that share one allocation role and one reservation.
struct ResourceGroup {
  std::string allocated_to;  // Empty in an agent's totals.
  std::string reserved_for;  // Empty if unreserved.
  std::string reservations;  // Mesos's JSON, which a task must repeat exactly.
  Amounts amounts;

  bool serves(std::string_view role) const;
  bool operator==(const ResourceGroup&) const = default;
};

class Resources {
 public:
  void add(const ResourceGroup& group);
  void add(const Resources& other);

  Amounts total() const;
  Amounts available_to(const Roles& roles) const;

  // Removes as much of `wanted` as there is, draining the roles in order, and gives it.
  Resources take(Amounts wanted, const Roles& roles);

  const std::vector<ResourceGroup>& groups() const { return groups_; }
  bool operator==(const Resources&) const = default;

 private:
  std::vector<ResourceGroup> groups_;  // Sorted, so that equal resources compare equal.
};

// Leaves out what a pod cannot use: sets, other ranges, volumes, and revocable or shared resources.
Resources decode_resources(JsonView list);
Json encode_resources(const Resources& resources);

}  // namespace minion::mesos
