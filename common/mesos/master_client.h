// Calls to whichever of a cluster's masters leads.
#pragma once

#include <functional>
#include <string>
#include <vector>

#include "common/mesos/answer_splitter.h"
#include "common/mesos/operator_api.h"
#include "common/mesos/recordio.h"
#include "common/mesos/refusal.h"
#include "common/mesos/scheduler_api.h"

namespace minion::mesos {

struct MasterAddress {
  std::string host;
  int port = 5050;
  bool https = false;

  std::string str() const;  // "HOST:PORT"
};

// "HOST[:PORT],...", each perhaps after "http://" or "https://".
Result<std::vector<MasterAddress>> parse_masters(std::string_view list);

// Gives a master to try. It need not be the leader.
using FindMaster = std::function<Task<Result<MasterAddress>>()>;
FindMaster round_robin(std::vector<MasterAddress> masters);

struct Credentials {
  std::string principal;
  std::string secret;  // For HTTP basic authentication. With none, that is not attempted.
  std::optional<http::TlsOptions> tls;  // Nothing for plain HTTP.
};

// What each call must carry during one subscription. A new subscription makes it invalid.
struct Session {
  std::string master;
  std::string stream_id;
  FrameworkId framework;
};

struct Subscription {
  Session session;  // Its framework is known only from the first event.
  EventStream events;
};

// A refusal is an Error with a mesos::Refusal. Nothing is retried, but redirects are followed, and
// after a failure the next call looks for a master anew.
class MasterClient {
 public:
  MasterClient(Loop& loop, FindMaster find_master, Credentials credentials = {});

  // Its events fail after that much silence, which by default is three missed heartbeats.
  Task<Result<Subscription>> subscribe(FrameworkInfo framework, Duration silence = 45s);
  Task<Result<>> send(Session session, const SchedulerCall& call);

  // Includes, as not connected, the agents that a restarted master still waits for.
  Task<Result<std::vector<Agent>>> get_agents();
  Task<Result<AgentExecutors>> get_executors(FrameworkId framework);
  Task<Result<std::vector<MaintenanceWindow>>> get_maintenance_windows();
  // Nothing if the master does not know the framework.
  Task<Result<std::optional<FrameworkState>>> get_framework(FrameworkId framework);
  Task<Result<std::string>> get_version();
  Task<Result<StringMap>> get_flags();
  // Whether the scheduler API accepts the credentials. It subscribes no framework.
  Task<Result<>> try_login();

  // The HOST:PORT of the master that answered last.
  const std::string& leader() const { return leader_; }
  std::string url_of(const std::string& master) const;

  // Ends the framework and all its tasks, for good.
  Task<Result<>> tear_down(FrameworkId framework);

 private:
  struct Answer {
    std::string master;
    http::Stream stream;
  };
  Task<Result<Answer>> ask_leader(std::string path, Json body, Duration silence);
  Task<Result<http::Stream>> post(std::string master, std::string path, http::Request request);
  // Gives `take` each item of the answer's lists as it arrives, and then returns the rest.
  Task<Result<Json>> call_operator_api(std::string type, AnswerSplitter::Take take,
                                       Duration silence = 30s);
  Task<Result<>> send_encoded(Session session, std::string call);

  http::Client http_;
  FindMaster find_master_;
  Credentials credentials_;
  std::string leader_;  // Empty while none is known.
  ExecutorDecoder executor_decoder_;
};

}  // namespace minion::mesos
