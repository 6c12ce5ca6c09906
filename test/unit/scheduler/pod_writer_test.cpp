#include "scheduler/shell/pod_writer.h"

#include "common/http/server.h"
#include "harness.h"

namespace minion::scheduler {
namespace {

// The scheduler knows a pod as bound to "a", and the API server has `stored`.
Result<> bind_again(const Json& stored) {
  Loop loop;
  const auto answer = [&](http::ServerRequest /*request*/) -> Task<http::Reply> {
    co_return http::Reply{http::kOk, stored.dump()};
  };
  const http::Server server(loop, http::open_listener("127.0.0.1", 0).value(), answer, {});
  kube::Client client(loop, {.server = fmt::format("http://127.0.0.1:{}", server.port())});
  Result<> outcome = fail("the binding never ended");
  PodWriter writer(client, {.bind_ended = [&](const mesos::TaskId& /*task*/, const Result<>& end) {
                     outcome = end;
                     loop.stop();
                   }});
  const auto known = std::make_shared<const Pod>(decode_pod(pod_json("web", "'nodeName': 'a'")));
  writer.submit(action::Bind{known, mesos::TaskId("new"), "a"});
  Timer deadline(loop);
  deadline.after(1min, [&] { loop.stop(); });
  loop.run();
  return outcome;
}

TEST(PodWriter, GivesUpABindingThatCannotSucceed) {
  const auto refusal = [](const std::string& spec, const std::string& meta = "") {
    const Result<> outcome = bind_again(pod_json("web", spec, meta));
    return outcome ? "" : outcome.error().message;
  };
  EXPECT_EQ(refusal("'nodeName': 'a'"), "");
  EXPECT_EQ(refusal("'nodeName': 'a'", "'deletionTimestamp': '2024-01-01T00:00:00Z'"),
            "the pod is over");
  EXPECT_EQ(refusal("'nodeName': 'b'"), "it is bound to b");
  EXPECT_EQ(refusal("'nodeName': 'a'", "'annotations': {'k8s.mesosphere.io/taskId': 'other'}"),
            "it has been given the task other");
  EXPECT_EQ(refusal(""), "the pod is no longer bound");
}

}  // namespace
}  // namespace minion::scheduler
