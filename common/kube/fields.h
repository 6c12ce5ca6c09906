// Reads a spec so that no field of it can be ignored by oversight.
#pragma once

#include <optional>
#include <string>
#include <utility>
#include <vector>

#include "common/base/json.h"

namespace minion::kube {

// An object that remembers which of its fields were read, and reports the rest when it is dropped.
// A field that is null or empty counts as absent. It must not outlive the object that it came from.
class Fields {
 public:
  using Names = std::initializer_list<std::string_view>;

  Fields(JsonView object, std::string_view name, std::vector<std::string>& unsupported)
      : object_(object), name_(name), unsupported_(unsupported) {}
  Fields(const Fields&) = delete;
  ~Fields();

  bool has(std::string_view key) const { return static_cast<bool>(object_[key]); }

  JsonView operator[](std::string_view key);

  Fields object(std::string_view key) { return {(*this)[key], *this, key, std::nullopt}; }

  // An object that may have only these fields, none of which has fields of its own.
  JsonView record(std::string_view key, Names known);
  // A list of such objects.
  JsonView records(std::string_view key, Names known);

  template <class Visit>
  void each(std::string_view key, Visit visit) {
    int index = 0;
    for (const JsonView item : (*this)[key].items()) {
      Fields fields(item, *this, key, index++);
      visit(fields);
    }
  }

  // The value of an enumeration, or nothing. A word that is not among these is refused.
  std::string_view word(std::string_view key, Names known);

  // The same, for words that stand for values. The first is the default.
  template <class T>
  T choice(std::string_view key, std::initializer_list<std::pair<std::string_view, T>> known) {
    const std::string_view given = (*this)[key].text();
    for (const auto& [name, value] : known) {
      if (name == given) return value;
    }
    if (!given.empty()) refuse(key);
    return known.begin()->second;
  }

  // For a union such as a volume's source, whose kind is the name of the field that is set. If none
  // of `known` is set, an unknown field is refused even when it is empty, since "emptyDir: {}"
  // shows that an empty field can be a kind.
  void expect_kind(Names known);

  // For fields that have no effect on a node.
  void ignore(Names keys);
  // For an object whose other fields another reader judges.
  void ignore_the_rest() { judged_elsewhere_ = true; }

  // A field that is supported only at its default.
  void expect(std::string_view key, const Json& usual);

  void refuse(std::string_view key);

 private:
  Fields(JsonView object, const Fields& outer, std::string_view name, std::optional<int> index)
      : object_(object),
        outer_(&outer),
        name_(name),
        index_(index),
        unsupported_(outer.unsupported_) {}

  std::string path() const;

  JsonView object_;
  const Fields* outer_ = nullptr;
  std::string_view name_;
  std::optional<int> index_;
  std::vector<std::string>& unsupported_;
  std::vector<std::string_view> read_;
  bool of_unknown_kind_ = false;
  bool judged_elsewhere_ = false;
};

}  // namespace minion::kube
