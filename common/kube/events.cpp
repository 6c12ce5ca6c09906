#include "common/kube/events.h"

#include <algorithm>

#include "common/base/strings.h"

namespace minion::kube {
namespace {

constexpr std::size_t kLongestMessage = 1000;

}  // namespace

EventRecorder::EventRecorder(Client& client, std::string component, std::string host,
                             std::size_t most_unsent)
    : client_(client),
      component_(std::move(component)),
      host_(std::move(host)),
      most_unsent_(most_unsent),
      job_(client.loop(), send_queued()) {}

void EventRecorder::normal(const ObjectReference& object, std::string_view reason,
                           std::string_view message) {
  record(object, "Normal", reason, message);
}

void EventRecorder::warning(const ObjectReference& object, std::string_view reason,
                            std::string_view message) {
  record(object, "Warning", reason, message);
}

void EventRecorder::record(const ObjectReference& object, std::string_view type,
                           std::string_view reason, std::string_view message) {
  const std::string text = printable(message, kLongestMessage);
  const std::string key =
      fmt::format("{} {} {} {} {}", object.uid, object.name, object.field_path, reason, text);
  const auto [entry, is_new] = events_.try_emplace(
      key, Event{object, std::string(type), std::string(reason), text, client_.loop().wall_time()});
  Event& event = entry->second;
  event.last = client_.loop().wall_time();
  ++event.count;
  if (!std::exchange(event.queued, true)) queue_.push_back(key);
  if (is_new) by_age_.push_back(key);
  forget_oldest();
  wakeup_.notify();
}

void EventRecorder::forget_oldest() {
  while (by_age_.size() > kMostRemembered) {
    const std::string& key = by_age_.front();
    if (events_.at(key).queued) {
      if (by_age_.size() <= most_unsent_) return;
      queue_.erase(std::find(queue_.begin(), queue_.end(), key));
    }
    events_.erase(key);
    by_age_.pop_front();
  }
}

Task<> EventRecorder::send_queued() {
  for (;;) {
    while (queue_.empty()) co_await wakeup_.wait();
    const std::string key = std::move(queue_.front());
    queue_.pop_front();
    events_.at(key).queued = false;
    const auto name = co_await send(events_.at(key));

    const auto entry = events_.find(key);
    if (name) {
      warning_.clear();
      if (entry != events_.end()) entry->second.name = *name;
    } else if (is_transient(name.error())) {
      if (entry != events_.end() && !std::exchange(entry->second.queued, true))
        queue_.push_back(key);
      co_await sleep(client_.loop(), 5s);
    } else if (!name.error().is(Reason::kNotFound) &&
               !name.error().is(Reason::kNamespaceTerminating)) {
      // Those two reasons mean that the namespace is being deleted, which is not worth a report.
      warning_.report("cannot record an event: " + name.error().message);
    }
  }
}

Task<Result<std::string>> EventRecorder::send(Event event) {
  const std::string ns = event.object.ns.empty() ? "default" : event.object.ns;
  if (!event.name.empty()) {
    const Json again =
        Json::object({{"count", event.count}, {"lastTimestamp", format_time(event.last)}});
    const auto patched = co_await client_.patch(object_path("api/v1", "events", ns, event.name),
                                                PatchType::kMerge, again);
    if (patched) co_return event.name;
    if (!patched.error().is(Reason::kNotFound)) co_return fail(patched.error());
  }
  const auto created =
      co_await client_.create(object_path("api/v1", "events", ns), encode(event, ns));
  if (!created) co_return fail(created.error());
  co_return decode_meta(*created).name;
}

Json EventRecorder::encode(const Event& event, const std::string& ns) const {
  const ObjectReference& object = event.object;
  // Names sort by time, which orders the events of one second.
  const std::string name =
      fmt::format("{}.{:x}", object.name.substr(0, 200), event.first.time_since_epoch().count());
  return Json::object({{"metadata", Json::object({{"name", name}, {"namespace", ns}})},
                       {"involvedObject", Json::object({{"apiVersion", object.api_version},
                                                        {"kind", object.kind},
                                                        {"namespace", object.ns},
                                                        {"name", object.name},
                                                        {"uid", object.uid.str()},
                                                        {"fieldPath", object.field_path}})},
                       {"type", event.type},
                       {"reason", event.reason},
                       {"message", event.message},
                       {"count", event.count},
                       {"firstTimestamp", format_time(event.first)},
                       {"lastTimestamp", format_time(event.last)},
                       {"source", Json::object({{"component", component_}, {"host", host_}})},
                       {"reportingComponent", component_},
                       {"reportingInstance", host_}});
}

}  // namespace minion::kube
