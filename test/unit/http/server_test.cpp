#include "common/http/server.h"

#include <netinet/in.h>
#include <sys/mman.h>
#include <sys/socket.h>
#include <unistd.h>

#include "common/http/client.h"
#include "support/results.h"

namespace minion::http {
namespace {

// It has room for 8 connections, and none of them times out.
class CrowdedServer : public testing::Test {
 protected:
  static constexpr std::int64_t kFileSize = 32 << 20;

  CrowdedServer() { EXPECT_EQ(ftruncate(file_->get(), kFileSize), 0); }

  // A client that sends this and then does nothing.
  void add_client(std::string_view request) {
    const int fd = clients_.emplace_back(socket(AF_INET, SOCK_STREAM | SOCK_CLOEXEC, 0)).get();
    const sockaddr_in address{.sin_family = AF_INET,
                              .sin_port = htons(static_cast<std::uint16_t>(server_->port())),
                              .sin_addr = {htonl(INADDR_LOOPBACK)}};
    ASSERT_EQ(connect(fd, reinterpret_cast<const sockaddr*>(&address), sizeof address), 0);
    ASSERT_TRUE(write_all(fd, request));
  }

  Request get(std::string_view path) const {
    return {.url = fmt::format("http://127.0.0.1:{}{}", server_->port(), path)};
  }

  Loop loop_;
  std::shared_ptr<const Fd> file_ = std::make_shared<const Fd>(memfd_create("file", MFD_CLOEXEC));
  std::unique_ptr<Server> server_ =
      Server::listen(loop_, "127.0.0.1", 0,
                     [this](const ServerRequest& request) {
                       return request.path == "/file" ? Reply{.file = file_} : Reply{200, "ok"};
                     },
                     {.request_time = 1h, .reply_time = 1h, .write_stall = 1h, .connections = 8})
          .value();
  Client client_{loop_};
  std::vector<Fd> clients_;
};

TEST_F(CrowdedServer, AnswersWhateverIdleAndStalledClientsDo) {
  for (const char* request : {"GET /file HTTP/1.1\r\n\r\n", "", "GET /fi"}) {
    for (int count = 0; count < 40; ++count) add_client(request);
    const auto answer = run_until_done(loop_, client_.send(get("/livez")));
    ASSERT_TRUE(test::succeeded(answer)) << request;
    EXPECT_EQ(answer->body, "ok");
  }
}

TEST_F(CrowdedServer, KeepsADownloadThatMakesProgress) {
  auto download = run_until_done(loop_, client_.open(get("/file"))).value();
  for (std::int64_t received = 0; received < kFileSize;) {
    const auto bytes = run_until_done(loop_, download.read());
    ASSERT_TRUE(test::succeeded(bytes));
    ASSERT_FALSE(bytes->empty());
    received += std::ssize(*bytes);
    if (received >> 20 > std::ssize(clients_)) add_client("");
  }
  EXPECT_GT(clients_.size(), 24U);
}

}  // namespace
}  // namespace minion::http
