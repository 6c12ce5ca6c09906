// Events, as `kubectl describe` shows them. They are best effort: recording never waits or fails.
#pragma once

#include <deque>
#include <map>
#include <string>

#include "common/kube/client.h"
#include "common/kube/meta.h"

namespace minion::kube {

// The object that an event is about.
struct ObjectReference {
  ObjectReference(std::string object_kind, const Meta& meta, std::string field = "")
      : kind(std::move(object_kind)),
        ns(meta.ns),
        name(meta.name),
        uid(meta.uid),
        field_path(std::move(field)) {}

  std::string kind;
  std::string api_version = "v1";
  std::string ns;
  std::string name;
  Uid uid;
  std::string field_path;  // "spec.containers{web}"
};

// A repeated event raises the count of the first. Memory is bounded: while the API server is away
// or slow, the oldest events beyond `most_unsent` are dropped.
class EventRecorder {
 public:
  static constexpr std::size_t kMostRemembered = 512;

  EventRecorder(Client& client, std::string component, std::string host,
                std::size_t most_unsent = kMostRemembered);

  void normal(const ObjectReference& object, std::string_view reason, std::string_view message);
  void warning(const ObjectReference& object, std::string_view reason, std::string_view message);

 private:
  struct Event {
    ObjectReference object;
    std::string type;
    std::string reason;
    std::string message;
    WallTime first;
    WallTime last;
    int count = 0;
    std::string name;  // Once the API server has it.
    bool queued = false;
  };

  void record(const ObjectReference& object, std::string_view type, std::string_view reason,
              std::string_view message);
  void forget_oldest();
  Task<> send_queued();
  Task<Result<std::string>> send(Event event);
  Json encode(const Event& event, const std::string& ns) const;

  Client& client_;
  std::string component_;
  std::string host_;
  std::size_t most_unsent_;
  std::map<std::string, Event> events_;  // By all that makes two events the same.
  std::deque<std::string> by_age_;
  std::deque<std::string> queue_;
  log::ThrottledWarning warning_{"recording events"};
  Wakeup wakeup_;
  Job job_;
};

}  // namespace minion::kube
