// What the table holds, and the scripts that change it. It does no I/O.
//
// A proxy replaces its predecessor's rules without a gap, and in transactions small enough to take
// little memory: open() makes the spare bank of maps, take_batch() fills it as often as needed,
// and activate() switches to it. From then on each batch takes effect as it is applied.
#pragma once

#include <map>
#include <set>
#include <string>

#include "proxy/nftables/rules.h"
#include "proxy/route.h"

namespace minion::proxy {

// What the kernel has of the table.
struct TableContents {
  std::set<std::string, std::less<>> chains;
  std::set<std::string, std::less<>> maps;
  Bank serving = Bank::kB;  // The one that its rules use, if they use any.
};

class Ruleset {
 public:
  explicit Ruleset(TableContents found);

  std::string open() const;
  std::string activate(const PodBridges& bridges);

  // A frontend changes once in a batch at most. Null withdraws it.
  void change(const Frontend& frontend, const ServiceRoute* route);
  std::size_t batch_elements() const { return batch_elements_; }
  std::string take_batch();

 private:
  struct Installed {
    Picker picker;
    Backends slots;    // With a shared list, only the port in one slot.
    Backends members;  // Sorted. There are none without affinity.
    std::string list;  // The name of its shared list.
  };
  struct SharedList {
    std::size_t number = 0;
    std::size_t users = 0;
    Backends slots;  // With no ports.
  };
  using ElementLists = std::map<std::string, std::string>;  // By the map's name.

  std::string delete_found_bank(Bank bank) const;
  void change_list(const Frontend& frontend, const Picker& picker, const Backends* backends,
                   const std::string& list_name = "");
  void change_slots(const std::string& key, const MapNames& maps, const Installed& before,
                    const Installed& after);
  void change_sources(const Frontend& frontend, const SourceRanges* ranges);
  void change_borrowed(const Frontend& frontend, bool borrowed);
  std::size_t join_shared_list(const std::string& name, Backends backends);
  void leave_shared_list(const std::string& name);
  void change_shared_slots(SharedList& list, Backends after);
  std::string rules_of(const Picker& picker) const;
  void change_members(const std::string& key, const MapNames& maps, const Installed& before,
                      const Installed& after);
  void use_picker(const Picker& picker);
  void append(ElementLists& lists, const std::string& map, std::string_view element);

  TableContents found_;
  Bank bank_;
  bool active_ = false;
  std::map<std::pair<Frontend, TrafficSource>, Installed> installed_;
  std::map<Frontend, SourceRanges> sources_;
  std::set<Frontend> borrowed_;
  std::map<Picker, std::size_t> picker_users_;
  std::map<std::string, SharedList> shared_lists_;  // By their routes' `address_list`.
  std::vector<std::size_t> list_lengths_{0};        // By number. A number with none is free.

  std::set<Picker> new_pickers_;
  std::set<std::size_t> resized_lists_;
  ElementLists deletions_;
  ElementLists additions_;
  std::size_t batch_elements_ = 0;
  // Kernels before 6.4 refuse to delete a chain in the transaction that drops its last user.
  std::set<std::string, std::less<>> unused_chains_;
};

}  // namespace minion::proxy
