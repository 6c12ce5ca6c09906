#include "proxy/model.h"

#include <algorithm>
#include <tuple>

#include "proxy/costs.h"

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

Model::Model(Bytes memory)
    : small_services_(Bytes(memory.count / 2), kSmallService),
      large_services_(Bytes(memory.count / 2), kLeastForAService) {}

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
  // Limits are known only when every cost is. A plan that may get one is dropped and made again,
  // since all such plans together could be of any size.
  std::set<std::string> in_doubt;
  while (!stale_.empty()) {
    const std::string key = std::move(stale_.extract(stale_.begin()).value());
    Plan plan = plan_in_full(key);
    note_cost(key, cost_of(plan, host_));
    if (small_services_.is_exceeded() || large_services_.is_exceeded() || limit_of(key)) {
      in_doubt.insert(key);
    } else {
      adopt(key, std::move(plan), update);
    }
  }
  for (Shares* shares : {&small_services_, &large_services_}) {
    for (std::string& key : shares->settle()) in_doubt.insert(std::move(key));
  }
  for (const std::string& key : in_doubt) {
    Plan plan = plan_in_full(key);
    if (const auto limit = limit_of(key))
      limit_cost(*entries_.at(key).service, host_, *limit, plan);
    adopt(key, std::move(plan), update);
  }
  // Conflicts are reported last, since the winner of an address is known only after every Service
  // has been planned.
  for (const Frontend& frontend : contested_) report_conflicts(frontend, update);
  return update;
}

Plan Model::plan_in_full(const std::string& key) const {
  const Entry& entry = entries_.at(key);
  return entry.service ? plan_service(*entry.service, entry.slices, host_) : Plan();
}

void Model::note_cost(const std::string& key, Bytes cost) {
  const ServicePointer& service = entries_.at(key).service;
  const WallTime created = service ? service->created : WallTime();
  small_services_.want(key, created, cost <= kSmallService ? cost : Bytes());
  large_services_.want(key, created, cost > kSmallService ? cost : Bytes());
}

std::optional<Bytes> Model::limit_of(const std::string& key) const {
  const auto limit = small_services_.limit_of(key);
  return limit ? limit : large_services_.limit_of(key);
}

void Model::adopt(const std::string& key, Plan plan, Update& update) {
  Entry& entry = entries_.at(key);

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
    const Notice& notice = refused_[key].emplace_back(Notice{service, std::move(refusal)});
    const auto is_same = [&](const Notice& each) { return each.repeats(notice); };
    if (std::ranges::none_of(earlier, is_same)) update.notices.push_back(notice);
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
