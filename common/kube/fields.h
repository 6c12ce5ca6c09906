// Reads a spec so that no field of it can be ignored by oversight.
#pragma once

#include <algorithm>
#include <string>
#include <vector>

#include "common/base/json.h"

namespace minion::kube {

inline bool is_blank(JsonView value) {
  using Type = JsonView::Type;
  switch (value.type()) {
    case Type::kNull: return true;
    case Type::kString: return value.text().empty();
    case Type::kArray:
    case Type::kObject: return value.size() == 0;
    default: return false;
  }
}

// An object that remembers which of its fields were read, and reports the rest when it is dropped.
class Fields {
 public:
  Fields(JsonView object, std::string path, std::vector<std::string>& unsupported)
      : object_(object), path_(std::move(path)), unsupported_(unsupported) {}
  Fields(const Fields&) = delete;
  ~Fields() {
    for (const auto& [key, value] : object_.members()) {
      if (!is_blank(value) && std::find(read_.begin(), read_.end(), key) == read_.end())
        refuse(key);
    }
  }

  bool has(std::string_view key) const { return static_cast<bool>(object_[key]); }

  JsonView operator[](std::string_view key) {
    read_.push_back(key);
    return object_[key];
  }

  Fields object(std::string_view key) {
    return {(*this)[key], fmt::format("{}.{}", path_, key), unsupported_};
  }

  template <class Visit>
  void each(std::string_view key, Visit visit) {
    int index = 0;
    for (const JsonView item : (*this)[key].items()) {
      Fields fields(item, fmt::format("{}.{}[{}]", path_, key, index++), unsupported_);
      visit(fields);
    }
  }

  // Fields that ask nothing of a node.
  void ignore(std::initializer_list<std::string_view> keys) {
    read_.insert(read_.end(), keys.begin(), keys.end());
  }

  // A field that is supported only at its default.
  void expect(std::string_view key, const Json& usual) {
    if (object_[key] == usual) read_.push_back(key);
  }

  void refuse(std::string_view key) { unsupported_.push_back(fmt::format("{}.{}", path_, key)); }

 private:
  JsonView object_;
  std::string path_;
  std::vector<std::string>& unsupported_;
  std::vector<std::string_view> read_;
};

}  // namespace minion::kube
