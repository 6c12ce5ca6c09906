// Follows a collection for ever: lists it in pages, watches from the list's version, resumes after
// a broken connection, and lists again when the server no longer has that version.
#pragma once

#include <functional>
#include <string>

#include "common/kube/client.h"

namespace minion::kube {

struct Query {
  std::string path;  // "/api/v1/pods"
  std::string field_selector;
  std::string label_selector;
  int page_size = 100;
};

class Watch {
 public:
  // Every object that exists is passed to `present` between `list_begun` and `list_ended`.
  struct Handlers {
    std::function<void()> list_begun;
    std::function<void(JsonView object)> present;
    std::function<void(JsonView object)> deleted;
    std::function<void()> list_ended;
  };

  Watch(Client& client, Query query, Handlers handlers);

  // What keeps it from following the collection now, if anything does.
  const std::string& problem() const;

 private:
  Task<> run();
  Task<Result<>> list();
  Task<Result<>> follow();
  Result<> handle_event(std::string_view line);
  std::string url() const;

  Client& client_;
  Query query_;
  Handlers handlers_;
  std::string version_;  // Empty when a list is due.
  Random random_ = Random::from_entropy();
  log::Trouble trouble_;
  Job job_;
};

}  // namespace minion::kube
