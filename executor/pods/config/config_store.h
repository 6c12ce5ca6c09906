// The ConfigMaps and Secrets that this node's pods use.
//
// The node authorizer lets a node list and watch only single objects that its pods name, so each
// object has a watch of its own, which all its pods share. A watch only says when to read the
// object again. The contents are in a checkpoint and not on the heap, so they outlive the executor
// and take memory once.
#pragma once

#include <set>

#include "common/kube/watch.h"
#include "executor/pods/config/allowances.h"
#include "executor/pods/config/api_reader.h"
#include "executor/pods/config/environment.h"

namespace minion::executor {

struct ConfigKey {
  kube::ConfigRef::Kind kind;
  std::string ns;
  std::string name;

  auto operator<=>(const ConfigKey&) const = default;
};

class ConfigStore {
  struct Entry;
  using EntryPointer = std::shared_ptr<Entry>;

 public:
  // Under Mesos both watches and checkpoints count against the executor's memory. Nothing is
  // set aside for them: they take what pods leave of contract::kPodOverhead, and then its own.
  struct Limits {
    std::int64_t watches_of_a_pod = 4;
    std::int64_t watches_in_reserve = 64;
    Bytes stored_of_a_pod = kibibytes(256);
    Bytes stored_in_reserve = mebibytes(4);
    Duration unwatched_lifetime = 1min;  // For the copy of an object that has no working watch.
    std::size_t objects_of_a_pod = 256;  // Any more are read whenever they are needed.
  };

  // Keeps one pod's objects current, for as long as it lives.
  class Hold {
   public:
    // `on_change` is called when one of them has changed, and at intervals if there are too many
    // to keep track of.
    Hold(ConfigStore& store, kube::Uid pod, Callback on_change);
    Hold(const Hold&) = delete;
    ~Hold();

    // Holds those of the pod's objects that it does not hold yet. With `read_again`, a copy that
    // the node has already is not trusted: its watch may lag, or an immutable object may have been
    // replaced.
    void cover(const kube::Pod& pod, bool read_again);

    // Reads again each copy that was not trusted. It fails if one cannot be read, since read()
    // would then fall back on that copy.
    Task<Result<>> confirm();

   private:
    friend class ConfigStore;
    struct Held {
      EntryPointer entry;
      std::uint64_t trusted_from = 0;  // A generation of the entry.
    };

    Task<> keep_current();

    ConfigStore& store_;
    kube::Uid pod_;
    Callback on_change_;
    std::vector<Held> held_;
    bool overflows_ = false;
    Wakeup outdated_;
    Job job_;
  };

  // `directory` is the store's alone.
  ConfigStore(ApiReader& reader, std::string directory, Limits limits);

  // Gives nothing for an object that does not exist. If the API server cannot be asked for one that
  // may have changed, it gives the last copy.
  Task<Result<std::optional<ConfigObject>>> read(ConfigKey key);

  // Removes the checkpoints that no pod needs. Call it only when every pod has its Hold.
  void remove_unused();

  Loop& loop() const { return reader_.client().loop(); }

 private:
  EntryPointer find_or_add(const ConfigKey& key);
  void release(Entry& entry, const kube::Uid& pod);

  // These give the object, or null if it does not exist.
  Task<Result<Json>> ask_for(const ConfigKey& key);
  Task<Result<Json>> look_up(EntryPointer entry);
  std::optional<Json> load(Entry& entry);

  void take_in(Entry& entry, JsonView object);
  bool pay_for_checkpoint(Entry& entry, std::int64_t size);
  void arrange_watch(Entry& entry);

  ApiReader& reader_;
  std::string directory_;
  Duration unwatched_lifetime_;
  std::size_t objects_of_a_pod_;
  Allowances watches_;
  Allowances stored_bytes_;
  std::map<ConfigKey, EntryPointer> entries_;
  std::set<std::string> unused_;  // The paths of checkpoints that no entry has.
  log::ThrottledWarning saving_{"saving ConfigMaps and Secrets"};
};

}  // namespace minion::executor
