#include "common/mesos/resources.h"

#include <algorithm>
#include <cmath>
#include <tuple>

#include "common/base/strings.h"

namespace minion::mesos {
namespace {

template <class T>
T move_amount(T& from, T& wanted) {
  const T moved = std::min(from, wanted);
  from -= moved;
  wanted -= moved;
  return moved;
}

PortSet move_ports(PortSet& from, PortSet& wanted) {
  PortSet moved;
  for (const PortSet all = wanted; const auto [first, last] : all.ranges()) {
    for (int port = first; port <= last; ++port) {
      if (!from.remove(port)) continue;
      wanted.remove(port);
      moved.add(port);
    }
  }
  return moved;
}

CustomScalars move_custom(CustomScalars& from, CustomScalars& wanted) {
  CustomScalars moved;
  for (auto& [name, amount] : wanted) {
    const auto found = from.find(name);
    if (found == from.end() || amount <= 0) continue;
    moved[name] = move_amount(found->second, amount);
    if (found->second == 0) from.erase(found);
  }
  return moved;
}

Amounts decode_amounts(JsonView resource) {
  // Mesos keeps three decimals, and the bound keeps a count of MiB from overflowing as bytes.
  const double scalar = std::clamp(resource["scalar"]["value"].number(), 0.0, 1e12);
  const std::int64_t thousandths = std::llround(scalar * 1000);
  const std::string_view name = resource["name"].text();
  Amounts amounts;
  if (name == "cpus") {
    amounts.cpu = Millicpu(thousandths);
  } else if (name == "mem") {
    amounts.memory = mebibytes(thousandths / 1000);
  } else if (name == "disk") {
    amounts.disk = mebibytes(thousandths / 1000);
  } else if (thousandths > 0) {
    amounts.custom.emplace(name, thousandths);
  }
  if (name != "ports") return amounts;
  for (const JsonView range : resource["ranges"]["range"].items()) {
    const std::int64_t first = std::max<std::int64_t>(range["begin"].integer(), 1);
    const std::int64_t last = std::min<std::int64_t>(range["end"].integer(), 65535);
    if (first <= last) amounts.ports.add({static_cast<int>(first), static_cast<int>(last)});
  }
  return amounts;
}

Json encode_resource(const ResourceGroup& group, std::string_view name, std::string_view type,
                     Json value) {
  Json json = Json::object({{"name", name}, {"type", type}});
  json.set(to_lower(type), std::move(value));
  if (!group.allocated_to.empty()) {
    json.set("allocation_info", Json::object({{"role", group.allocated_to}}));
  }
  if (!group.reservations.empty()) {
    json.set("reservations", Json::parse(group.reservations).value_or(Json()));
  }
  return json;
}

}  // namespace

void PortSet::add(Range range) {
  const auto first = std::find_if(ranges_.begin(), ranges_.end(),
                                  [&](Range other) { return other.last + 1 >= range.first; });
  auto end = first;
  for (; end != ranges_.end() && end->first <= range.last + 1; ++end) {
    range = {std::min(range.first, end->first), std::max(range.last, end->last)};
  }
  ranges_.insert(ranges_.erase(first, end), range);
}

void PortSet::add(const PortSet& other) {
  for (const Range range : other.ranges_) add(range);
}

bool PortSet::remove(int port) {
  const auto found =
      std::find_if(ranges_.begin(), ranges_.end(), [&](Range range) { return range.last >= port; });
  if (found == ranges_.end() || found->first > port) return false;
  const Range old = *found;
  ranges_.erase(found);
  if (old.first < port) add({old.first, port - 1});
  if (old.last > port) add({port + 1, old.last});
  return true;
}

bool PortSet::contains(int port) const {
  return std::any_of(ranges_.begin(), ranges_.end(),
                     [&](Range range) { return range.first <= port && port <= range.last; });
}

std::string PortSet::str() const {
  std::vector<std::string> pieces;
  for (const auto [first, last] : ranges_) {
    pieces.push_back(first == last ? std::to_string(first) : fmt::format("{}-{}", first, last));
  }
  return pieces.empty() ? "none" : join(pieces, ", ");
}

Amounts& Amounts::operator+=(const Amounts& other) {
  cpu += other.cpu;
  memory += other.memory;
  disk += other.disk;
  ports.add(other.ports);
  for (const auto& [name, amount] : other.custom) custom[name] += amount;
  return *this;
}

bool ResourceGroup::serves(std::string_view role) const {
  if (reserved_for.empty()) return role == kUnreserved;
  if (!allocated_to.empty()) return role == allocated_to;
  return role == reserved_for || role.starts_with(reserved_for + "/");
}

void Resources::add(const ResourceGroup& group) {
  if (group.amounts == Amounts()) return;
  const auto key = [](const ResourceGroup& each) {
    return std::tie(each.allocated_to, each.reserved_for, each.reservations);
  };
  const auto place = std::find_if(groups_.begin(), groups_.end(), [&](const ResourceGroup& each) {
    return key(each) >= key(group);
  });
  if (place != groups_.end() && key(*place) == key(group)) {
    place->amounts += group.amounts;
  } else {
    groups_.insert(place, group);
  }
}

void Resources::add(const Resources& other) {
  for (const ResourceGroup& group : other.groups_) add(group);
}

Amounts Resources::total() const {
  Amounts sum;
  for (const ResourceGroup& group : groups_) sum += group.amounts;
  return sum;
}

Amounts Resources::available_to(const Roles& roles) const {
  Amounts sum;
  for (const ResourceGroup& group : groups_) {
    const auto served = [&](const std::string& role) { return group.serves(role); };
    if (std::any_of(roles.begin(), roles.end(), served)) sum += group.amounts;
  }
  return sum;
}

Resources Resources::take(Amounts wanted, const Roles& roles) {
  Resources taken;
  for (const std::string& role : roles) {
    for (ResourceGroup& group : groups_) {
      if (!group.serves(role)) continue;
      Amounts& from = group.amounts;
      const Amounts part{move_amount(from.cpu, wanted.cpu), move_amount(from.memory, wanted.memory),
                         move_amount(from.disk, wanted.disk), move_ports(from.ports, wanted.ports),
                         move_custom(from.custom, wanted.custom)};
      taken.add(ResourceGroup{group.allocated_to, group.reserved_for, group.reservations, part});
    }
  }
  std::erase_if(groups_, [](const ResourceGroup& group) { return group.amounts == Amounts(); });
  return taken;
}

Resources decode_resources(JsonView list) {
  Resources resources;
  for (const JsonView json : list.items()) {
    if (json["disk"] || json["revocable"] || json["shared"] || json["provider_id"]) continue;
    ResourceGroup group{.allocated_to = json["allocation_info"]["role"].string(),
                        .amounts = decode_amounts(json)};
    if (const auto stack = json["reservations"].items(); !stack.empty()) {
      group.reserved_for = stack.back()["role"].string();
      group.reservations = json["reservations"].dump();
    }
    resources.add(group);
  }
  return resources;
}

Json encode_resources(const Resources& resources) {
  Json list = Json::array();
  for (const ResourceGroup& group : resources.groups()) {
    const auto add_scalar = [&](std::string_view name, double value) {
      if (value <= 0) return;
      list.push(encode_resource(group, name, "SCALAR", Json::object({{"value", value}})));
    };
    add_scalar("cpus", static_cast<double>(group.amounts.cpu.count) / 1000);
    add_scalar("mem", static_cast<double>(group.amounts.memory.mebibytes_rounded_up()));
    add_scalar("disk", static_cast<double>(group.amounts.disk.mebibytes_rounded_up()));
    for (const auto& [name, amount] : group.amounts.custom) {
      add_scalar(name, static_cast<double>(amount) / 1000);
    }
    if (group.amounts.ports.empty()) continue;
    const Json ranges = Json::array_of(group.amounts.ports.ranges(), [](PortSet::Range range) {
      return Json::object({{"begin", range.first}, {"end", range.last}});
    });
    list.push(encode_resource(group, "ports", "RANGES", Json::object({{"range", ranges}})));
  }
  return list;
}

}  // namespace minion::mesos
