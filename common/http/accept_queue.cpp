#include "common/http/accept_queue.h"

#include <algorithm>

namespace minion::http {
namespace {

using CountByHost = std::map<std::string_view, int>;

CountByHost count_by_host(const auto& connections) {
  CountByHost counts;
  for (const auto& entry : connections) ++counts[entry.second.host];
  return counts;
}

// The oldest connection of the host that has the most.
auto oldest_of_busiest_host(const auto& connections) {
  CountByHost counts = count_by_host(connections);
  return std::ranges::max_element(connections, {},
                                  [&](const auto& entry) { return counts[entry.second.host]; });
}

}  // namespace

void AcceptQueue::add(ConnectionId connection, std::string host) {
  waiting_[connection].host = std::move(host);
}

void AcceptQueue::remove(ConnectionId connection) {
  waiting_.erase(connection);
  started_.erase(connection);
}

AcceptQueue::Step AcceptQueue::next(TimePoint now) {
  if (waiting_.empty()) return {};
  CountByHost counts = count_by_host(started_);
  const auto rank = [&](const auto& entry) {
    return std::pair(-counts[entry.second.host], entry.first);
  };
  const ConnectionId first = std::ranges::max_element(waiting_, {}, rank)->first;

  Step step;
  const bool full = started_.size() == kMostStarted;
  if (full) step.close = choose_to_displace(first, now);
  if (!full || step.close) {
    step.start = first;
    started_[first] = {waiting_.extract(first).mapped().host, now};
  } else if (waiting_.size() > kMostWaiting) {
    step.close = oldest_of_busiest_host(waiting_)->first;
  }
  if (step.close) remove(*step.close);
  return step;
}

std::optional<ConnectionId> AcceptQueue::choose_to_displace(ConnectionId newcomer,
                                                            TimePoint now) const {
  CountByHost counts = count_by_host(started_);
  const auto busiest = oldest_of_busiest_host(started_);
  const int own = counts[waiting_.at(newcomer).host];
  if (counts[busiest->second.host] > own + 1) return busiest->first;
  // A host that has fewer connections than the newcomer's keeps them, however slow they are.
  for (const auto& [id, connection] : started_) {
    const bool overdue = now >= connection.started + kGracePeriod;
    if (overdue && id < newcomer && counts[connection.host] >= own) return id;
  }
  return std::nullopt;
}

}  // namespace minion::http
