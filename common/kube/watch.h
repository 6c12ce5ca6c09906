// Follows a collection for ever: lists it in pages, and watches from the list's version. It holds
// one object at a time, however long a page is, and without its managedFields.
//
// Each watch asks the server to end it within 40 s, so 44 s of silence mean a dead connection. The
// next one resumes where it ended, on the same connection.
//
// An etcd that is restored from a backup counts its revisions again from there, and the API server
// accepts a version from the lost history without a word. So the collection is listed again:
//   - when the server no longer has our version;
//   - when the server has been out of reach between two watches, however briefly, since etcd may
//     have been restored and have passed our version meanwhile;
//   - when etcd's revision, which is checked between watches, is below our version.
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
  bool metadata_only = false;  // The server leaves out the rest of each object.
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

  // Lists the collection again when the present watch has ended.
  void list_again_soon() { list_wanted_ = true; }

 private:
  Task<> run();
  Task<Result<>> catch_up();
  Task<Result<>> list();
  Task<Result<>> follow();
  Task<Result<>> check_for_restore(std::string version, TimePoint seen_by);
  void note_failure(const Error& error);
  Result<> handle_event(JsonView event);
  std::string url(const std::string& other_fields = "") const;

  Client& client_;
  Query query_;
  Handlers handlers_;
  std::string version_;             // Empty until the first list is complete.
  std::uint64_t missed_tries_ = 0;  // The client's count when the last list or watch ended.
  bool list_due_ = true;
  bool list_wanted_ = false;
  bool ahead_of_etcd_ = false;  // The list is due because our version is above etcd's revision.
  bool has_own_etcd_ = false;   // By --etcd-servers-overrides, so the revision says nothing.
  std::string outage_;          // Why it lost the server, until it has caught up.
  Random random_ = client_.loop().make_random();
  log::ThrottledWarning warning_;
  Job job_;
};

}  // namespace minion::kube
