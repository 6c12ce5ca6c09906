#include "proxy/nftables/ruleset.h"

#include <algorithm>
#include <iterator>

#include "common/net/nft.h"

namespace minion::proxy {
namespace {

Bank other_bank(Bank bank) {
  return bank == Bank::kA ? Bank::kB : Bank::kA;
}

std::string key_of(const Frontend& frontend) {
  return fmt::format("{} . {} . {}", frontend.address.ip, nft_keyword(frontend.protocol),
                     frontend.address.port);
}

Backends sorted(Backends backends) {
  std::ranges::sort(backends);
  return backends;
}

// Both are sorted.
template <class T>
std::vector<T> without(const std::vector<T>& all, const std::vector<T>& unwanted) {
  std::vector<T> rest;
  std::ranges::set_difference(all, unwanted, std::back_inserter(rest));
  return rest;
}

// Leaves as many backends as it can in the slots that they have, so that one more or fewer changes
// a few elements however many there are.
Backends assign_slots(Backends slots, const Backends& wanted) {
  slots.resize(std::min(slots.size(), wanted.size()));
  const Backends unplaced = without(wanted, sorted(slots));
  auto next = unplaced.begin();
  for (Address& slot : slots) {
    if (!std::ranges::binary_search(wanted, slot)) slot = *next++;
  }
  slots.insert(slots.end(), next, unplaced.end());
  return slots;
}

// How many of the bank's maps the kernel has, and how many there should be.
std::pair<std::size_t, std::size_t> count_maps(const TableContents& found, Bank bank) {
  std::pair<std::size_t, std::size_t> count;
  for (const TrafficSource source : {TrafficSource::kAll, TrafficSource::kOutside}) {
    const MapNames names(bank, source);
    for (const std::string& name : {names.routes, names.addresses, names.ports, names.members}) {
      count.first += found.maps.count(name);
      ++count.second;
    }
  }
  return count;
}

bool has_bank(const TableContents& found, Bank bank) {
  return count_maps(found, bank).first > 0;
}

bool can_be_reused(const TableContents& found) {
  return found.chains.contains(kVersionChain) &&
         std::ranges::all_of(std::initializer_list<Bank>{Bank::kA, Bank::kB}, [&](Bank bank) {
           const auto [present, all] = count_maps(found, bank);
           return present == 0 || present == all;
         });
}

}  // namespace

Ruleset::Ruleset(TableContents found)
    : found_(can_be_reused(found) ? std::move(found) : TableContents()),
      bank_(other_bank(found_.serving)) {}

std::string Ruleset::open() const {
  if (found_.chains.empty()) return nft::delete_table(kTableName) + create_bank(bank_);
  // A proxy that was killed may have left the spare bank half full.
  return delete_found_bank(bank_) + create_bank(bank_);
}

std::string Ruleset::delete_found_bank(Bank bank) const {
  const std::string shared = shared_addresses_map(bank);
  std::string script = has_bank(found_, bank) ? delete_bank(bank) : "";
  if (found_.maps.contains(shared)) script += nft_command("delete map", shared);
  const GuardNames guards(bank);
  for (const std::string& set : {guards.borrowed, guards.filtered, guards.sources}) {
    if (found_.maps.contains(set)) script += nft_command("delete set", set);
  }
  return script;
}

std::string Ruleset::activate(const PodBridges& bridges) {
  std::string script =
      nft_command("flush table") + fill_pod_bridges(bridges) + renew_lease() + hook_chains(bank_);
  std::ranges::copy_if(found_.chains, std::inserter(unused_chains_, unused_chains_.end()),
                       is_picker_name);
  for (const auto& entry : picker_users_) {
    script += rules_of(entry.first);
    unused_chains_.erase(entry.first.name());
  }
  script += delete_found_bank(other_bank(bank_));
  found_ = {};
  active_ = true;
  return script;
}

void Ruleset::change(const Frontend& frontend, const ServiceRoute* route) {
  Picker picker{.protocol = frontend.protocol};
  if (route != nullptr) picker.affinity = route->affinity;
  change_list(frontend, picker, route != nullptr ? &route->backends : nullptr,
              route != nullptr ? route->address_list : "");
  picker.source = TrafficSource::kOutside;
  change_list(frontend, picker,
              route != nullptr && route->outside_backends ? &*route->outside_backends : nullptr);
  change_sources(frontend, route != nullptr && route->sources ? &*route->sources : nullptr);
  change_borrowed(frontend, route != nullptr && route->borrows_port);
}

void Ruleset::change_borrowed(const Frontend& frontend, bool borrowed) {
  if (borrowed ? borrowed_.insert(frontend).second : borrowed_.erase(frontend) > 0) {
    append(borrowed ? additions_ : deletions_, GuardNames(bank_).borrowed, key_of(frontend));
  }
}

void Ruleset::change_sources(const Frontend& frontend, const SourceRanges* ranges) {
  const auto old = sources_.extract(frontend);
  if (!old && ranges == nullptr) return;
  const GuardNames sets(bank_);
  const std::string key = key_of(frontend);
  if (!old) append(additions_, sets.filtered, key);
  if (ranges == nullptr) append(deletions_, sets.filtered, key);

  const auto write = [&](ElementLists& lists, const SourceRanges& changed) {
    for (const Subnet& range : changed) {
      append(lists, sets.sources, fmt::format("{} . {} . {}", key, range.first, range.last()));
    }
  };
  const SourceRanges none;
  const SourceRanges& before = old ? old.mapped() : none;
  const SourceRanges& after = ranges != nullptr ? *ranges : none;
  write(deletions_, without(before, after));
  write(additions_, without(after, before));
  if (ranges != nullptr) sources_[frontend] = *ranges;
}

void Ruleset::change_list(const Frontend& frontend, const Picker& picker, const Backends* backends,
                          const std::string& list_name) {
  const auto old = installed_.extract({frontend, picker.source});
  if (!old && backends == nullptr) return;
  const Installed before = old ? std::move(old.mapped()) : Installed();
  Installed after{.picker = picker, .list = list_name};
  if (backends != nullptr && !list_name.empty()) {
    after.picker.list = join_shared_list(list_name, *backends);
    after.slots = {Address{.port = backends->front().port}};
  } else if (backends != nullptr) {
    after.slots = assign_slots(before.list.empty() ? before.slots : Backends(), *backends);
    after.picker.slots = after.slots.size();
  }
  if (backends != nullptr && picker.affinity.count() > 0) after.members = *backends;
  if (!before.list.empty()) leave_shared_list(before.list);

  const MapNames maps(bank_, picker.source);
  const std::string key = key_of(frontend);
  const bool same_picker = old && backends != nullptr && before.picker == after.picker;
  if (old && !same_picker) {
    append(deletions_, maps.routes, key);
    --picker_users_.at(before.picker);
  }
  if (backends != nullptr && !same_picker) {
    append(additions_, maps.routes, fmt::format("{} : goto {}", key, after.picker.name()));
    use_picker(after.picker);
  }
  change_slots(key, maps, before, after);
  change_members(key, maps, before, after);
  if (backends != nullptr) installed_[{frontend, picker.source}] = std::move(after);
}

void Ruleset::change_slots(const std::string& key, const MapNames& maps, const Installed& before,
                           const Installed& after) {
  const bool same_kind = before.list.empty() == after.list.empty();
  for (std::size_t i = 0; i < std::max(before.slots.size(), after.slots.size()); ++i) {
    const bool had = i < before.slots.size();
    const bool has = i < after.slots.size();
    if (had && has && same_kind && before.slots[i] == after.slots[i]) continue;
    const std::string slot = fmt::format("{} . {}", key, i);
    if (had && before.list.empty()) append(deletions_, maps.addresses, slot);
    if (had) append(deletions_, maps.ports, slot);
    if (has && after.list.empty()) {
      append(additions_, maps.addresses, fmt::format("{} : {}", slot, after.slots[i].ip));
    }
    if (has) append(additions_, maps.ports, fmt::format("{} : {}", slot, after.slots[i].port));
  }
}

std::size_t Ruleset::join_shared_list(const std::string& name, Backends backends) {
  SharedList& list = shared_lists_[name];
  if (list.users++ == 0) {
    const auto free = std::find(list_lengths_.begin() + 1, list_lengths_.end(), 0);
    list.number = static_cast<std::size_t>(free - list_lengths_.begin());
    if (free == list_lengths_.end()) list_lengths_.push_back(0);
  }
  for (Address& backend : backends) backend.port = 0;
  change_shared_slots(list, assign_slots(list.slots, backends));
  return list.number;
}

void Ruleset::leave_shared_list(const std::string& name) {
  SharedList& list = shared_lists_.at(name);
  if (--list.users > 0) return;
  change_shared_slots(list, {});
  shared_lists_.erase(name);
}

void Ruleset::change_shared_slots(SharedList& list, Backends after) {
  const std::string map = shared_addresses_map(bank_);
  const Backends& before = list.slots;
  for (std::size_t i = 0; i < std::max(before.size(), after.size()); ++i) {
    if (i < before.size() && i < after.size() && before[i] == after[i]) continue;
    const std::size_t slot = first_slot(list.number) + i;
    if (i < before.size()) append(deletions_, map, std::to_string(slot));
    if (i < after.size()) append(additions_, map, fmt::format("{} : {}", slot, after[i].ip));
  }
  if (before.size() != after.size()) resized_lists_.insert(list.number);
  list_lengths_[list.number] = after.size();
  list.slots = std::move(after);
}

std::string Ruleset::rules_of(const Picker& picker) const {
  return picker_rules(picker, picker.list != 0 ? list_lengths_[picker.list] : picker.slots, bank_);
}

void Ruleset::change_members(const std::string& key, const MapNames& maps, const Installed& before,
                             const Installed& after) {
  const auto write = [&](ElementLists& lists, const Backends& backends) {
    for (const Address& backend : backends) {
      append(lists, maps.members, fmt::format("{} . {} . {}", key, backend.ip, backend.port));
    }
  };
  write(deletions_, without(before.members, after.members));
  write(additions_, without(after.members, before.members));
}

void Ruleset::use_picker(const Picker& picker) {
  const auto [entry, is_new] = picker_users_.try_emplace(picker, 0);
  ++entry->second;
  if (!is_new) return;
  new_pickers_.insert(picker);
  unused_chains_.erase(picker.name());
}

void Ruleset::append(ElementLists& lists, const std::string& map, std::string_view element) {
  lists[map].append(element).append(",\n");
  ++batch_elements_;
}

std::string Ruleset::take_batch() {
  std::string script;
  for (const Picker& picker : new_pickers_) script += nft_command("add chain", picker.name());
  std::set<Picker> to_write = std::exchange(new_pickers_, {});
  if (!resized_lists_.empty()) {
    for (const auto& [picker, users] : picker_users_) {
      if (users > 0 && resized_lists_.contains(picker.list)) to_write.insert(picker);
    }
    resized_lists_.clear();
  }
  // Until the switch, a chain of the same name may be serving the other bank.
  if (!active_) to_write.clear();
  for (const Picker& picker : to_write) {
    script += nft_command("flush chain", picker.name()) + rules_of(picker);
  }
  if (active_ && additions_.contains(GuardNames(bank_).borrowed)) script += renew_lease();
  for (const auto& [map, list] : std::exchange(deletions_, {})) {
    script += nft_command("delete element", fmt::format("{} {{\n{}}}", map, list));
  }
  for (const auto& [map, list] : std::exchange(additions_, {})) {
    script += nft_command("add element", fmt::format("{} {{\n{}}}", map, list));
  }
  batch_elements_ = 0;
  if (script.empty()) return script;

  for (const std::string& chain : std::exchange(unused_chains_, {})) {
    script += nft_command("delete chain", chain);
  }
  std::erase_if(picker_users_, [this](const auto& entry) {
    if (entry.second == 0) unused_chains_.insert(entry.first.name());
    return entry.second == 0;
  });
  return script;
}

}  // namespace minion::proxy
