// The pods that wait for a task, the order in which they are served, and when each is next tested
// against the agents.
//
// The mutators write a pod's condition and nominated node, tell the PodTable of its reservation,
// and ask for offers again when room that was kept for it becomes free.
#pragma once

#include <functional>

#include "scheduler/core/offers/offer_pool.h"
#include "scheduler/core/pods/pod_table.h"
#include "scheduler/core/queue/queued_pod.h"

namespace minion::scheduler {

class SchedulingQueue final : private PodObserver {
 public:
  SchedulingQueue(Context& context, RescanTimer& rescan, PodTable& pods, OfferPool& offers);

  QueuedPod* find(const kube::Uid& uid) { return find_in(queue_, uid); }
  const QueuedPod* find(const kube::Uid& uid) const { return find_in(queue_, uid); }
  auto begin() { return queue_.begin(); }
  auto end() { return queue_.end(); }
  auto begin() const { return queue_.begin(); }
  auto end() const { return queue_.end(); }
  std::size_t size() const { return queue_.size(); }
  bool empty() const { return queue_.empty(); }

  // The number of pods that are feasible. Offers are suppressed while there is none.
  std::int64_t feasible_pods() const { return feasible_pods_; }
  // A pod takes offers only after the REVIVE that it asked for. Earlier offers come from a few
  // agents only, and taking one would ignore the pod's preferences.
  bool takes_offers(const QueuedPod& queued) const;
  // The pods that pass the test, in the order in which they are served.
  std::vector<QueuedPod*> sorted(const std::function<bool(const QueuedPod&)>& test);

  // For a pod that is in the queue already, this only repeats any write that the pod lacks.
  void add(TrackedPod& tracked);
  // Frees whatever was kept for the pod. The pod need not be in the queue.
  void remove(const kube::Uid& uid);
  void clear();
  // While the networks are mixed, pods get host ports as with --host-port-endpoints.
  void follow_mixed_networks(bool are_mixed);

  // Records the result of a test against the agents. `hash` is that of the feasible agents' ids, or
  // zero for none. A change asks for offers, since those agents' offers may have been declined.
  void set_feasible_agents(QueuedPod& queued, std::size_t hash, bool unschedulable);
  // For a pod that may be launched nowhere. Nothing is kept, requested or preempted for it.
  void bar(QueuedPod& queued, std::string reason);

  // Records an event if the reason is new. publish_reason() writes it to the pod's condition.
  void set_reason(QueuedPod& queued, std::string reason);
  void publish_reason(QueuedPod& queued);
  // An empty name withdraws the nomination.
  void nominate(QueuedPod& queued, const std::string& node_name);

  // The pod takes no offer until it is next found feasible.
  void reserve(QueuedPod& queued, std::string node_name, std::vector<std::string> holds,
               Preparation preparation);
  void mark_prepared(QueuedPod& queued) { queued.reservation_->prepared = true; }
  void unreserve(QueuedPod& queued);

  // Keeps the pod from offers for a while. `failure` says why.
  void back_off(QueuedPod& queued, std::string failure);
  // Ends the backoff of every unbound pod, because its next launch now has a better chance.
  void end_backoffs();

  // When QueueScanner is to test each pod.
  void test_at(TimePoint time, const QueuedPod& queued) { tests_.add_at(time, queued.uid()); }
  // Makes every pod due, if the cluster has changed and the RescanTimer allows a scan.
  void begin_scan_if_due();
  QueuedPod* take_due_for_test();
  void count_tests(std::int64_t tests) { rescan_.count_tests(tests); }
  TimePoint next_test() const { return std::min(rescan_.next(), tests_.next()); }
  // Whether some pod is new or has changed, and has not been tested since.
  bool has_untested_pods() const { return tests_.next() == TimePoint::min(); }
  // Whether the result of some pod's last test may be out of date.
  bool has_stale_results() const;

 private:
  void pod_updated(TrackedPod& tracked, const Pod* before) override;
  void pod_deleted(TrackedPod& tracked) override { remove(tracked.uid()); }

  void store_feasible_agents(QueuedPod& queued, std::size_t hash);
  void drop_reservation(QueuedPod& queued);
  void publish_nomination(QueuedPod& queued);
  void explain_backoff(QueuedPod& queued);
  void end_backoff(QueuedPod& queued);

  Context& context_;
  RescanTimer& rescan_;
  PodTable& pods_;
  OfferPool& offers_;
  std::unordered_map<kube::Uid, QueuedPod> queue_;
  DelayingQueue<kube::Uid> tests_;
  std::int64_t feasible_pods_ = 0;
  bool networks_are_mixed_ = false;
};

}  // namespace minion::scheduler
