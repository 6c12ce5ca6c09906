// A master's --acls, judged as Mesos's local authorizer judges them. Mesos has no call that says
// what a principal may do, and to try would register a framework.
#pragma once

#include <string>
#include <string_view>
#include <vector>

namespace minion::scheduler::doctor {

class Acls {
 public:
  // Takes protobuf's text format, in which the master shows the flag.
  explicit Acls(std::string_view text);

  // `action` is the name of a list, such as "run_tasks". `principal` is empty for none.
  bool allows(std::string_view action, std::string_view principal, std::string_view object) const;

 private:
  struct Entity {
    std::string type = "SOME";
    std::vector<std::string> values;  // As they are written, with their quotes and escapes.

    bool matches(std::string_view value) const;
    bool is_ancestor_of(std::string_view role) const;
  };
  struct Acl {
    std::string action;
    Entity principals;
    Entity objects;
  };

  bool permissive_ = true;
  std::vector<Acl> acls_;
};

}  // namespace minion::scheduler::doctor
