#include "executor/pods/config/service_links.h"

#include "executor/pods/config/checkpoint.h"

namespace minion::executor {
namespace {

// For all Services with many ports together. Those that do not fit keep their first few ports.
constexpr Bytes kMostOfLargeServiceLinks = mebibytes(4);
constexpr std::size_t kLinkedPortsKept = 8;
// The proxy serves no more than these.
constexpr std::size_t kMostLinkedPorts = 1000;

ServiceLink with_first_ports(ServiceLink service, std::size_t most) {
  service.ports.resize(std::min(service.ports.size(), most));
  service.ports.shrink_to_fit();
  return service;
}

ServiceLink decode_held_link(JsonView object) {
  return with_first_ports(decode_service_link(object), kMostLinkedPorts);
}

Bytes held_size_of_link(const ServiceLink& service) {
  std::size_t size = 0;
  for (const ServiceLink::Port& port : service.ports) size += sizeof port + port.name.size();
  return Bytes(static_cast<std::int64_t>(size));
}

ServiceLink cut_down_link(const ServiceLink& service) {
  log::warning(
      "Service {}: containers get variables for only its first {} ports, since its "
      "namespace's Services have too many",
      service.meta.key(), kLinkedPortsKept);
  return with_first_ports(service, kLinkedPortsKept);
}

// In the API server's own form, so that one decoder reads both.
Json encode_service_link(const ServiceLink& service) {
  const Json ports = Json::array_of(service.ports, [](const ServiceLink::Port& port) {
    return Json::object({{"name", port.name}, {"protocol", port.protocol}, {"port", port.port}});
  });
  return Json::object(
      {{"metadata", Json::object({{"namespace", service.meta.ns}, {"name", service.meta.name}})},
       {"spec", Json::object({{"clusterIP", service.cluster_ip}, {"ports", ports}})}});
}

}  // namespace

ServiceLinks::ServiceLinks(kube::Client& client, std::string checkpoint, Callback on_synced)
    : checkpoint_(std::move(checkpoint)),
      next_save_(client.loop()),
      informer_(
          client, {.path = "/api/v1/services", .field_selector = "spec.clusterIP!=None"},
          decode_held_link,
          [this](const auto& before, const auto& after) { note_change(before.get(), after.get()); },
          std::move(on_synced)) {
  informer_.bound(kMostOfLargeServiceLinks, held_size_of_link, cut_down_link);
  const Json stored = read_checkpoint(checkpoint_).value_or(Json());
  for (const JsonView ns : stored["namespaces"].items()) namespaces_.insert(ns.string());
  for (const JsonView object : stored["services"].items()) {
    const auto service = std::make_shared<const ServiceLink>(decode_service_link(object));
    inherited_[service->meta.key()] = service;
  }
}

StringMap ServiceLinks::variables(const kube::Pod& pod) const {
  return service_variables(pod, synced() ? informer_.objects() : inherited_);
}

void ServiceLinks::keep(std::set<std::string> namespaces) {
  if (saved_ && namespaces == namespaces_) return;
  namespaces_ = std::move(namespaces);
  inherited_.clear();
  save();
}

void ServiceLinks::note_change(const ServiceLink* before, const ServiceLink* after) {
  const bool same = before != nullptr && after != nullptr &&
                    before->cluster_ip == after->cluster_ip && before->ports == after->ports;
  if (!saved_ || same || !is_kept(after != nullptr ? *after : *before)) return;
  if (!next_save_.pending()) next_save_.after(500ms, [this] { save(); });
}

bool ServiceLinks::is_kept(const ServiceLink& service) const {
  return namespaces_.contains(service.meta.ns) || service.meta.key() == kApiServiceKey;
}

void ServiceLinks::save() {
  saved_ = true;
  if (namespaces_.empty()) return remove_checkpoint(checkpoint_);
  Json services = Json::array();
  for (const auto& [key, service] : informer_.objects()) {
    if (is_kept(*service)) services.push(encode_service_link(*service));
  }
  const std::vector<std::string> namespaces(namespaces_.begin(), namespaces_.end());
  const Json content = Json::object({{"namespaces", namespaces}, {"services", services}});
  const auto written = write_checkpoint(checkpoint_, encode_checkpoint(content));
  written ? saving_.clear() : saving_.report(written.error().message);
}

}  // namespace minion::executor
