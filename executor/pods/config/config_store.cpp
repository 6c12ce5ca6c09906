#include "executor/pods/config/config_store.h"

#include "common/base/backoff.h"
#include "common/base/encoding.h"
#include "executor/pods/config/checkpoint.h"
#include "executor/pods/cpu_throttle.h"

namespace minion::executor {
namespace {

std::string_view kind_of(const ConfigKey& key) {
  return kind_name({key.kind});
}

std::string resource_of(const ConfigKey& key) {
  return fmt::format("{}s", kind_of(key));
}

// The API server does not check the names in imagePullSecrets.
std::string select_by_name(std::string_view name) {
  std::string selector = "metadata.name=";
  for (const char c : name) {
    if (c == '\\' || c == ',' || c == '=') selector += '\\';
    selector += c;
  }
  return selector;
}

// The objects of volumes come last, and so are the first to go without a checkpoint. Their files
// outlast an outage of the API server anyway.
void for_each_config_key(const kube::Pod& pod, const std::function<void(const ConfigKey&)>& visit) {
  const auto add = [&](const kube::ConfigRef& ref) {
    if (can_name_an_object(ref.name)) visit({ref.kind, pod.meta.ns, ref.name});
  };
  for (const std::string& name : pod.spec.pull_secrets) add({kube::ConfigRef::Kind::kSecret, name});
  for (const auto* list : {&pod.spec.containers, &pod.spec.ephemeral_containers}) {
    for (const kube::Container& container : *list) {
      for (const kube::ConfigRef& ref : config_refs(container)) add(ref);
    }
  }
  for (const kube::Volume& volume : pod.spec.volumes) {
    const auto* projected = std::get_if<kube::ProjectedVolume>(&volume.source);
    if (projected == nullptr) continue;
    for (const auto& part : projected->parts) {
      if (const auto* files = std::get_if<kube::ConfigFiles>(&part)) add(files->object);
    }
  }
}

// The resourceVersion is left out, since a restored etcd gives old versions to new contents.
Json essentials_of(JsonView object) {
  return Json::object({{"immutable", object["immutable"].boolean()},
                       {"uid", object["metadata"]["uid"]},
                       {"data", object["data"]},
                       {"binaryData", object["binaryData"]}});
}

// A file in a tmpfs takes whole pages.
std::int64_t cost_of_checkpoint(std::string_view text) {
  constexpr std::int64_t kPageSize = 4096;
  return (std::ssize(text) / kPageSize + 1) * kPageSize;
}

}  // namespace

struct ConfigStore::Entry {
  Entry(ConfigKey its_key, std::string its_path)
      : key(std::move(its_key)), path(std::move(its_path)) {}

  bool is_current() const { return read_generation == generation; }
  bool has_checkpoint() const { return checkpoint_charge.amount > 0; }

  std::vector<kube::Uid> pods() const {
    std::vector<kube::Uid> uids;
    for (const auto& holder : holders) uids.push_back(holder.first);
    return uids;
  }

  void outdate() {
    ++generation;
    for (const auto& holder : holders) holder.second->outdated_.notify();
  }

  const ConfigKey key;
  const std::string path;
  std::map<kube::Uid, Hold*> holders;

  std::uint64_t generation = 1;       // Grows whenever the object may have changed.
  std::uint64_t read_generation = 0;  // What it was when the last successful read began.
  TimePoint read_at;
  std::string digest;  // Of its contents. Empty until it has been read.
  bool immutable = false;
  Semaphore reading{1};
  Allowances::Charge checkpoint_charge;

  Allowances::Charge watch_charge;
  std::optional<kube::Watch> watch;
};

ConfigStore::Hold::Hold(ConfigStore& store, kube::Uid pod, Callback on_change)
    : store_(store),
      pod_(std::move(pod)),
      on_change_(std::move(on_change)),
      job_(store.loop(), keep_current()) {}

ConfigStore::Hold::~Hold() {
  for (const Held& held : held_) store_.release(*held.entry, pod_);
}

void ConfigStore::Hold::cover(const kube::Pod& pod, bool read_again) {
  for_each_config_key(pod, [&](const ConfigKey& key) {
    if (held_.size() >= store_.objects_of_a_pod_) {
      const auto known = store_.entries_.find(key);
      const bool shared = known != store_.entries_.end();
      if (shared && known->second->holders.contains(pod_)) return;
      if (shared && read_again) known->second->outdate();
      overflows_ = true;
      return;
    }
    const EntryPointer entry = store_.find_or_add(key);
    if (!entry->holders.emplace(pod_, this).second) return;
    if (entry->digest.empty() && store_.unused_.contains(entry->path)) {
      if (const std::optional<Json> inherited = read_checkpoint(entry->path)) {
        store_.take_in(*entry, *inherited);
        entry->read_generation = entry->generation;
      }
    }
    if (read_again || !entry->is_current()) entry->outdate();
    held_.push_back({entry, read_again ? entry->generation : 0});
  });
}

Task<Result<>> ConfigStore::Hold::confirm() {
  const std::vector<Held> all = held_;
  for (const Held& held : all) {
    const Entry& entry = *held.entry;
    if (!entry.has_checkpoint() || entry.read_generation >= held.trusted_from) continue;
    const auto object = co_await store_.look_up(held.entry);
    if (!object) co_return fail(object.error());
  }
  co_return Result<>();
}

Task<> ConfigStore::Hold::keep_current() {
  Loop& loop = store_.loop();
  Random random = loop.make_random();
  Backoff backoff(1s, 20s);
  TimePoint reminded_at = loop.now();
  for (;;) {
    if (overflows_ && loop.now() - reminded_at >= store_.unwatched_lifetime_) {
      reminded_at = loop.now();
      on_change_();
    }
    const CpuThrottle throttle(loop);
    bool failed = false;
    const std::vector<Held> all = held_;
    for (const Held& held : all) {
      Entry& entry = *held.entry;
      const bool watched = entry.immutable || (entry.watch && entry.watch->problem().empty());
      const bool expired = loop.now() - entry.read_at >= store_.unwatched_lifetime_;
      if (entry.is_current() && !watched && expired) entry.outdate();
      if (entry.is_current()) continue;
      const auto object = co_await store_.look_up(held.entry);
      failed = failed || !object;
    }
    if (!failed) backoff.reset();
    const Duration rest = throttle.delay(failed ? backoff.next(random) : 100ms);
    co_await sleep(loop, rest);
    if (!failed) co_await outdated_.wait_at_most(loop, store_.unwatched_lifetime_ / 2);
  }
}

ConfigStore::ConfigStore(ApiReader& reader, std::string directory, Limits limits)
    : reader_(reader),
      directory_(std::move(directory)),
      unwatched_lifetime_(limits.unwatched_lifetime),
      objects_of_a_pod_(limits.objects_of_a_pod),
      watches_(limits.watches_of_a_pod, limits.watches_in_reserve),
      stored_bytes_(limits.stored_of_a_pod.count, limits.stored_in_reserve.count) {
  for (const std::string& name : list_directory(directory_).value_or(std::vector<std::string>())) {
    unused_.insert(directory_ + "/" + name);
  }
}

Task<Result<std::optional<ConfigObject>>> ConfigStore::read(ConfigKey key) {
  // This gives the loop a turn. A pod can call for thousands of reads in a row, none of which
  // waits.
  co_await sleep(loop(), 0s);
  const auto found = entries_.find(key);
  const EntryPointer entry = found != entries_.end() ? found->second : nullptr;
  auto reading = entry ? look_up(entry) : ask_for(key);
  Result<Json> object = co_await reading;
  if (!object && entry) {
    if (std::optional<Json> last = load(*entry)) object = std::move(*last);
  }
  if (!object) co_return fail(object.error());
  if (!*object) co_return std::nullopt;
  auto decoded = decode_config_object(key.kind, *object);
  if (!decoded) co_return fail(decoded.error(), "reading {} \"{}\"", kind_of(key), key.name);
  co_return std::move(*decoded);
}

void ConfigStore::remove_unused() {
  for (const std::string& path : std::exchange(unused_, {})) remove_checkpoint(path);
}

ConfigStore::EntryPointer ConfigStore::find_or_add(const ConfigKey& key) {
  EntryPointer& entry = entries_[key];
  if (!entry) {
    const std::string name = sha256_hex(fmt::format("{}/{}/{}", kind_of(key), key.ns, key.name));
    entry = std::make_shared<Entry>(key, fmt::format("{}/{:.32}.json", directory_, name));
  }
  return entry;
}

// It removes no checkpoint, since an executor that exits lets go of pods that run on.
void ConfigStore::release(Entry& entry, const kube::Uid& pod) {
  entry.holders.erase(pod);
  if (entry.has_checkpoint() && !pay_for_checkpoint(entry, entry.checkpoint_charge.amount)) {
    unused_.insert(entry.path);
  }
  if (entry.watch) arrange_watch(entry);
  if (entry.holders.empty()) entries_.erase(entry.key);
}

Task<Result<Json>> ConfigStore::ask_for(const ConfigKey& key) {
  const auto object = co_await reader_.get(resource_of(key), key.ns, key.name);
  if (object) co_return essentials_of(*object);
  if (object.error().is(kube::Reason::kNotFound)) co_return Json();
  co_return fail(object.error(), "reading {} \"{}\"", kind_of(key), key.name);
}

Task<Result<Json>> ConfigStore::look_up(EntryPointer entry) {
  const auto permit = co_await entry->reading.acquire();
  if (entry->is_current()) {
    if (std::optional<Json> copy = load(*entry)) co_return std::move(*copy);
  }
  const std::uint64_t generation = entry->generation;
  auto object = co_await ask_for(entry->key);
  if (object && !entry->holders.empty()) {
    entry->read_generation = generation;
    take_in(*entry, *object);
  }
  co_return object;
}

std::optional<Json> ConfigStore::load(Entry& entry) {
  if (!entry.has_checkpoint()) return std::nullopt;
  std::optional<Json> copy = read_checkpoint(entry.path);
  if (!copy) stored_bytes_.refund(entry.checkpoint_charge);
  return copy;
}

void ConfigStore::take_in(Entry& entry, JsonView object) {
  const std::string text = encode_checkpoint(object);
  const std::string digest = sha256_hex(text);
  const bool changed = std::exchange(entry.digest, digest) != digest;
  entry.immutable = object["immutable"].boolean();
  entry.read_at = loop().now();
  if (changed || !entry.has_checkpoint()) {
    unused_.erase(entry.path);
    if (!pay_for_checkpoint(entry, cost_of_checkpoint(text))) {
      remove_checkpoint(entry.path);
    } else if (const auto saved = write_checkpoint(entry.path, text); !saved) {
      stored_bytes_.refund(entry.checkpoint_charge);
      saving_.report(saved.error().message);
    } else {
      saving_.clear();
    }
  }
  arrange_watch(entry);
  if (!changed) return;
  if (!entry.has_checkpoint()) {
    log::info("no room for a copy of {} {}/{}; it is read whenever it is needed",
              kind_of(entry.key), entry.key.ns, entry.key.name);
  }
  if (!entry.watch && !entry.immutable) {
    log::info("no room for a watch on {} {}/{}; it is read again every {}", kind_of(entry.key),
              entry.key.ns, entry.key.name, format_duration(unwatched_lifetime_));
  }
  for (const auto& holder : entry.holders) holder.second->on_change_();
}

bool ConfigStore::pay_for_checkpoint(Entry& entry, std::int64_t size) {
  stored_bytes_.refund(entry.checkpoint_charge);
  return !entry.holders.empty() && stored_bytes_.renew(entry.checkpoint_charge, size, entry.pods());
}

void ConfigStore::arrange_watch(Entry& entry) {
  watches_.refund(entry.watch_charge);
  const bool wanted = !entry.immutable && !entry.holders.empty();
  if (!wanted || !watches_.renew(entry.watch_charge, 1, entry.pods())) return entry.watch.reset();
  if (entry.watch) return;
  const kube::Query query{.path = kube::object_path("api/v1", resource_of(entry.key), entry.key.ns),
                          .field_selector = select_by_name(entry.key.name),
                          .metadata_only = true};
  const auto on_event = [&entry](JsonView /*object*/) { entry.outdate(); };
  entry.watch.emplace(reader_.client(), query,
                      kube::Watch::Handlers{.list_begun = [] {},
                                            .present = on_event,
                                            .deleted = on_event,
                                            .list_ended = [&entry] { entry.outdate(); }});
}

}  // namespace minion::executor
