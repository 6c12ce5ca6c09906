#include "proxy/borrowed_ports.h"

#include <algorithm>
#include <tuple>

namespace minion::proxy {
namespace {

// Half of an agent's ports are left to tasks, however few it has.
std::size_t most_borrowed_on(const Host& host) {
  return std::min(contract::kMostBorrowedNodePorts, host.mesos_ports.size() / 2);
}

Refusal too_many_ports(int port, const Host& host) {
  return {"TooManyNodePorts",
          fmt::format("node port {} is not served on {}, which takes at most {} ports from Mesos; "
                      "choose one outside {}",
                      port, host.name, most_borrowed_on(host), host.mesos_ports.str())};
}

Refusal port_not_granted(int port, const Host& host) {
  return {
      "NodePortUnavailable",
      fmt::format("node port {} is not served on {}, since Mesos has not given it within {}: "
                  "another task has it there, or the scheduler is down; end that task, or "
                  "choose a port outside {}",
                  port, host.name, format_duration(kLongestWaitForPort), host.mesos_ports.str())};
}

// A port's frontends for its protocols come one after the other, and share a notice.
void add_notice(std::vector<Model::Notice>& list, const Model::Notice& notice) {
  if (list.empty() || !list.back().repeats(notice)) list.push_back(notice);
}

}  // namespace

void BorrowedPorts::filter(Model::Update& update, const Model& model, const Host& host,
                           const contract::Ports& granted, TimePoint now) {
  take_routes(update.routes);
  claims_ = {.wanted = choose_ports(model, most_borrowed_on(host))};
  std::erase_if(missing_since_, [&](const auto& entry) {
    return granted.contains(entry.first) || !claims_.wanted.contains(entry.first);
  });
  is_waiting_ = false;
  for (auto& [frontend, entry] : entries_) {
    const int port = frontend.address.port;
    std::optional<Refusal> refusal;
    if (!claims_.wanted.contains(port)) {
      refusal = too_many_ports(port, host);
    } else if (granted.contains(port)) {
      claims_.served.insert(port);
    } else if (now < missing_since_.try_emplace(port, now).first->second + kLongestWaitForPort) {
      is_waiting_ = true;
    } else {
      refusal = port_not_granted(port, host);
    }

    const bool served = claims_.served.contains(port);
    if (std::exchange(entry.served, served) != served) {
      update.routes[frontend] = served ? entry.route : nullptr;
    }
    const std::optional<Model::Notice> earlier = std::exchange(entry.notice, std::nullopt);
    if (!refusal) continue;
    entry.notice = {model.owner_of(frontend), std::move(*refusal)};
    if (!earlier || !earlier->repeats(*entry.notice)) add_notice(update.notices, *entry.notice);
  }
}

void BorrowedPorts::take_routes(RouteChanges& changes) {
  for (auto& [frontend, route] : changes) {
    if (route && route->borrows_port) {
      Entry& entry = entries_[frontend];
      entry.route = std::exchange(route, nullptr);
      entry.served = false;
    } else {
      entries_.erase(frontend);
    }
  }
}

// The namespaces take turns, each with its oldest Service first. So none can take all the ports,
// and every node chooses the same ones.
contract::Ports BorrowedPorts::choose_ports(const Model& model, std::size_t most) const {
  std::map<std::string, std::set<std::pair<WallTime, int>>> by_namespace;
  for (const auto& entry : entries_) {
    const Model::ServicePointer service = model.owner_of(entry.first);
    by_namespace[service->meta.ns].emplace(service->created, entry.first.address.port);
  }
  std::set<std::tuple<std::size_t, WallTime, int>> in_order;
  for (const auto& entry : by_namespace) {
    std::size_t turn = 0;
    for (const auto& [created, port] : entry.second) in_order.emplace(turn++, created, port);
  }
  contract::Ports chosen;
  for (const auto& [turn, created, port] : in_order) {
    if (chosen.size() == most) break;
    chosen.insert(port);
  }
  return chosen;
}

std::vector<Model::Notice> BorrowedPorts::notices(std::size_t most) const {
  std::vector<Model::Notice> list;
  for (const auto& [frontend, entry] : entries_) {
    if (list.size() == most) break;
    if (entry.notice) add_notice(list, *entry.notice);
  }
  return list;
}

}  // namespace minion::proxy
