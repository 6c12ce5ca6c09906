#include "proxy/model.h"

#include <algorithm>
#include <tuple>

namespace minion::proxy {
namespace {

Model::Notice loss_notice(const Frontend& frontend, const Model::ServicePointer& loser,
                          const Service& winner) {
  return {loser,
          {"AddressInUse", fmt::format("{} is not served, since the Service {} has it; choose "
                                       "another address or port",
                                       frontend, winner.meta.key())}};
}

}  // namespace

Model::Entry& Model::touch(const std::string& key) {
  stale_.insert(key);
  return entries_[key];
}

void Model::change(const ServicePointer& before, const ServicePointer& after) {
  touch((after ? after : before)->meta.key()).service = after;
}

void Model::change(const SlicePointer& before, const SlicePointer& after) {
  if (before) {
    std::erase_if(touch(before->service).slices,
                  [&](const SlicePointer& slice) { return slice->meta.name == before->meta.name; });
  }
  if (after) touch(after->service).slices.push_back(after);
}

void Model::set_host(Host host) {
  if (host == host_) return;
  host_ = std::move(host);
  for (const auto& entry : entries_) stale_.insert(entry.first);
}

Model::Update Model::sync() {
  Update update;
  while (!stale_.empty()) replan(stale_.extract(stale_.begin()).value(), update);
  // Conflicts are reported last, since the winner of an address is known only after every Service
  // has been planned.
  for (const Frontend& frontend : contested_) report_conflicts(frontend, update);
  return update;
}

void Model::replan(const std::string& key, Update& update) {
  Entry& entry = entries_.at(key);
  Plan plan = entry.service ? plan_service(*entry.service, entry.slices, host_) : Plan();

  // A Service that names an address twice, as an external IP too, keeps the first meaning.
  std::set<Frontend> claimed;
  for (auto& [frontend, route] : plan.routes) {
    if (!claimed.insert(frontend).second) continue;
    set_claim(frontend, key,
              {entry.service, std::make_shared<const ServiceRoute>(std::move(route))}, update);
  }
  for (const Frontend& frontend : entry.frontends) {
    if (!claimed.contains(frontend)) set_claim(frontend, key, {}, update);
  }
  if (!entry.frontends.empty()) --service_count_;
  if (!claimed.empty()) ++service_count_;
  entry.frontends.assign(claimed.begin(), claimed.end());

  record_refusals(key, entry.service, std::move(plan.refusals), update);
  if (!entry.service && entry.slices.empty()) entries_.erase(key);
}

void Model::record_refusals(const std::string& key, const ServicePointer& service,
                            std::vector<Refusal> refusals, Update& update) {
  std::vector<Notice> earlier;
  if (auto node = refused_.extract(key)) earlier = std::move(node.mapped());
  for (Refusal& refusal : refusals) {
    const bool told = std::ranges::any_of(earlier, [&](const Notice& notice) {
      return notice.refusal == refusal && notice.service->meta.uid == service->meta.uid;
    });
    refused_[key].push_back({service, std::move(refusal)});
    if (!told) update.notices.push_back(refused_[key].back());
  }
}

// A claim without a route withdraws the Service's.
void Model::set_claim(const Frontend& frontend, const std::string& key, Claim claim,
                      Update& update) {
  Claims& claims = claims_[frontend];
  const ServiceRoutePointer before = claims.empty() ? nullptr : claims.front().route;
  const auto own = std::ranges::find_if(
      claims, [&](const Claim& other) { return other.service->meta.key() == key; });
  if (own != claims.end()) {
    claim.loss_reported = own->loss_reported;
    // The data plane holds the old route, so keeping it saves a copy.
    if (claim.route && *claim.route == *own->route) claim.route = own->route;
    claims.erase(own);
  }
  if (claim.route) claims.push_back(std::move(claim));
  // Every host must choose the same winner, whatever order it learnt of them in.
  std::ranges::sort(claims, {}, [](const Claim& each) {
    const Service& service = *each.service;
    return std::tie(each.route->kind, service.created, service.meta.ns, service.meta.name);
  });

  const ServiceRoutePointer after = claims.empty() ? nullptr : claims.front().route;
  if (after != before) update.routes[frontend] = after;
  if (claims.size() > 1) {
    contested_.insert(frontend);
    return;
  }
  contested_.erase(frontend);
  if (after) {
    claims.front().loss_reported = false;
  } else {
    claims_.erase(frontend);
  }
}

void Model::report_conflicts(const Frontend& frontend, Update& update) {
  Claims& claims = claims_.at(frontend);
  for (Claim& claim : claims) {
    const bool lost = &claim != &claims.front();
    if (!std::exchange(claim.loss_reported, lost) && lost) {
      update.notices.push_back(loss_notice(frontend, claim.service, *claims.front().service));
    }
  }
}

std::vector<Model::Served> Model::served(std::size_t most) const {
  std::vector<Served> list;
  for (const auto& [frontend, claims] : claims_) {
    if (list.size() == most) break;
    list.push_back({claims.front().service, frontend, claims.front().route});
  }
  return list;
}

std::vector<Model::Notice> Model::notices(std::size_t most) const {
  std::vector<Notice> list;
  for (const auto& entry : refused_) {
    for (const Notice& notice : entry.second) {
      if (list.size() == most) return list;
      list.push_back(notice);
    }
  }
  for (const Frontend& frontend : contested_) {
    const Claims& claims = claims_.at(frontend);
    for (std::size_t i = 1; i < claims.size(); ++i) {
      if (list.size() == most) return list;
      list.push_back(loss_notice(frontend, claims[i].service, *claims.front().service));
    }
  }
  return list;
}

}  // namespace minion::proxy
