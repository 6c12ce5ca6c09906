// What the table holds, and the scripts that change it. It does no I/O.
//
// A proxy replaces its predecessor's rules without a gap, and in transactions small enough for the
// executor's memory: open() makes the spare bank of maps, take_batch() fills it as often as needed,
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
    Backends slots;
  };
  using ElementLists = std::map<std::string, std::string>;  // By the map's name.

  void change_list(const Frontend& frontend, const Picker& picker, const Backends* backends);
  void change_slots(const std::string& key, const MapNames& maps, const Backends& before,
                    const Backends& after);
  void change_members(const std::string& key, const MapNames& maps, const Installed& before,
                      const Installed& after);
  void use_picker(const Picker& picker);
  void append(ElementLists& lists, const std::string& map, std::string_view element);

  TableContents found_;
  Bank bank_;
  bool active_ = false;
  std::map<std::pair<Frontend, TrafficSource>, Installed> installed_;
  std::map<Picker, std::size_t> picker_users_;

  std::string new_chains_;
  ElementLists deletions_;
  ElementLists additions_;
  std::size_t batch_elements_ = 0;
  // Kernels before 6.4 refuse to delete a chain in the transaction that drops its last user.
  std::set<std::string, std::less<>> unused_chains_;
};

}  // namespace minion::proxy
