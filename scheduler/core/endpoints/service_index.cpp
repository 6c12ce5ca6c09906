#include "scheduler/core/endpoints/service_index.h"

#include <algorithm>

namespace minion::scheduler {
namespace {

std::size_t hash_of(const std::string& ns, const std::string& key, const std::string& value) {
  const std::hash<std::string> hash;
  return (hash(ns) * 31 + hash(key)) * 31 + hash(value);
}

std::vector<std::size_t> hashes_of(const Pod* pod) {
  std::vector<std::size_t> hashes;
  if (pod == nullptr || pod->status.host_ip.empty()) return hashes;
  for (const auto& [key, value] : pod->meta.labels) {
    hashes.push_back(hash_of(pod->meta.ns, key, value));
  }
  return hashes;
}

std::vector<std::size_t> hashes_of(const Service* service) {
  std::vector<std::size_t> hashes;
  if (service == nullptr) return hashes;
  for (const Requirement& label : service->selector.requirements) {
    hashes.push_back(hash_of(service->meta.ns, label.key, label.values.front()));
  }
  return hashes;
}

template <class Index>
const typename Index::mapped_type& under(const Index& index, std::size_t hash) {
  static const typename Index::mapped_type none;
  const auto found = index.find(hash);
  return found != index.end() ? found->second : none;
}

template <class Index>
std::optional<std::size_t> rarest(const Index& index, const Service* service) {
  const std::vector<std::size_t> hashes = hashes_of(service);
  if (hashes.empty()) return std::nullopt;
  return std::ranges::min(hashes, {}, [&](std::size_t hash) { return under(index, hash).size(); });
}

template <class Index, class Pointer>
void remove(Index& index, const Pointer& object) {
  for (const std::size_t hash : hashes_of(object.get())) {
    const auto found = index.find(hash);
    if (found == index.end()) continue;
    found->second.erase(object->meta.uid);
    if (found->second.empty()) index.erase(found);
  }
}

bool selects(const Service& service, const Pod& pod) {
  return service.meta.ns == pod.meta.ns && service.selector.matches(pod.meta.labels);
}

}  // namespace

void ServiceIndex::change(const PodPointer& before, const PodPointer& after) {
  remove(pods_, before);
  for (const std::size_t hash : hashes_of(after.get())) pods_[hash][after->meta.uid] = after;
}

void ServiceIndex::change(const ServicePointer& before, const ServicePointer& after) {
  remove(services_, before);
  if (const auto hash = rarest(services_, after.get())) services_[*hash][after->meta.uid] = after;
}

std::vector<const Pod*> ServiceIndex::pods_of(const Service& service) const {
  std::vector<const Pod*> found;
  const auto hash = rarest(pods_, &service);
  if (!hash) return found;
  for (const auto& [uid, pod] : under(pods_, *hash)) {
    if (selects(service, *pod)) found.push_back(pod.get());
  }
  std::ranges::sort(found, {}, [](const Pod* pod) { return std::string_view(pod->meta.name); });
  return found;
}

std::vector<const Service*> ServiceIndex::services_of(const Pod& pod) const {
  std::vector<const Service*> found;
  for (const std::size_t hash : hashes_of(&pod)) {
    for (const auto& [uid, service] : under(services_, hash)) {
      if (selects(*service, pod)) found.push_back(service.get());
    }
  }
  return found;
}

}  // namespace minion::scheduler
