// Calls to whichever of a cluster's masters leads.
#pragma once

#include <string>
#include <vector>

#include "common/mesos/operator_api.h"
#include "common/mesos/recordio.h"
#include "common/mesos/scheduler_api.h"

namespace minion::mesos {

struct MasterAddress {
  std::string host;
  int port = 5050;

  std::string str() const;  // "HOST:PORT"
};

// "HOST[:PORT],...", each perhaps after "http://".
Result<std::vector<MasterAddress>> parse_masters(std::string_view list);

// What the calls of one subscription carry. None of it is valid for the next.
struct Session {
  std::string master;
  std::string stream_id;
  FrameworkId framework;
};

struct Subscription {
  Session session;  // Its framework is known only from the first event.
  EventStream events;
};

// A refusal is an Error with an http_status. Nothing is retried, but redirects are followed, and
// after a failure the next call tries the next master.
class MasterClient {
 public:
  MasterClient(Loop& loop, std::vector<MasterAddress> masters);

  // Its events fail once the master has missed three heartbeats.
  Task<Result<Subscription>> subscribe(FrameworkInfo framework);
  Task<Result<>> send(Session session, const SchedulerCall& call);

  Task<Result<std::vector<Agent>>> get_agents();
  Task<Result<AgentExecutors>> get_executors(FrameworkId framework);
  Task<Result<std::vector<MaintenanceWindow>>> get_maintenance_windows();

 private:
  struct Answer {
    std::string master;
    http::Stream stream;
  };
  Task<Result<Answer>> ask_leader(std::string path, Json body, Duration silence);
  Task<Result<http::Stream>> post(std::string master, std::string path, http::Request request);
  Task<Result<Json>> operate(std::string type);
  Task<Result<>> send_encoded(Session session, Json call);

  http::Client http_;
  std::vector<MasterAddress> masters_;
  std::size_t turn_ = 0;
  std::string leader_;
};

}  // namespace minion::mesos
