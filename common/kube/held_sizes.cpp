#include "common/kube/held_sizes.h"

namespace minion::kube {

void HeldSizes::set(const std::string& key, Bytes size) {
  cut_.erase(key);
  const auto known = sizes_.extract(key);
  const Bytes before = known ? known.mapped() : Bytes();
  const Bytes after = size > kSmall ? size : Bytes();
  if (!known && after == Bytes()) return;

  const std::string name = key.substr(0, key.find('/'));
  Namespace& ns = namespaces_[name];
  namespaces_by_total_.erase({ns.total, name});
  ns.objects.erase({before, key});
  ns.total += after - before;
  total_ += after - before;
  if (after != Bytes()) {
    sizes_.emplace(key, after);
    ns.objects.emplace(after, key);
  }
  if (ns.objects.empty()) {
    namespaces_.erase(name);
  } else {
    namespaces_by_total_.emplace(ns.total, name);
  }
}

std::optional<std::string> HeldSizes::take_excess() {
  if (total_ <= most_) return std::nullopt;
  std::string key = namespaces_.at(namespaces_by_total_.rbegin()->second).objects.rbegin()->second;
  set(key, Bytes());
  cut_.insert(key);
  return key;
}

}  // namespace minion::kube
