// The Services that containers are told of in their variables.
#pragma once

#include <set>

#include "common/kube/informer.h"
#include "executor/pods/config/environment.h"

namespace minion::executor {

class ServiceLinks {
 public:
  // `on_synced` is called when the API server has first listed them.
  ServiceLinks(kube::Client& client, std::string checkpoint, Callback on_synced);

  bool synced() const { return informer_.synced(); }
  const std::string& problem() const { return informer_.problem(); }

  // Whether variables() is complete for the namespace, if only as an earlier executor knew it.
  bool knows(const std::string& ns) const { return synced() || namespaces_.contains(ns); }
  StringMap variables(const kube::Pod& pod) const;

  // The namespaces whose Services the next executor may need. Call it only once synced().
  void keep(std::set<std::string> namespaces);

 private:
  void note_change(const ServiceLink* before, const ServiceLink* after);
  bool is_kept(const ServiceLink& service) const;
  void save();

  std::string checkpoint_;
  std::set<std::string> namespaces_;
  ServiceMap inherited_;
  bool saved_ = false;
  log::ThrottledWarning saving_{"saving the Services"};
  Timer next_save_;
  kube::Informer<ServiceLink> informer_;
};

}  // namespace minion::executor
