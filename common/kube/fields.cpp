#include "common/kube/fields.h"

#include <algorithm>

namespace minion::kube {
namespace {

bool is_blank(JsonView value) {
  using Type = JsonView::Type;
  switch (value.type()) {
    case Type::kNull: return true;
    case Type::kString: return value.text().empty();
    case Type::kArray:
    case Type::kObject: return value.size() == 0;
    default: return false;
  }
}

}  // namespace

Fields::~Fields() {
  if (judged_elsewhere_) return;
  for (const auto& [key, value] : object_.members()) {
    const bool is_kind = of_unknown_kind_ && value.type() == JsonView::Type::kObject;
    if ((is_kind || !is_blank(value)) && std::count(read_.begin(), read_.end(), key) == 0) {
      refuse(key);
    }
  }
}

JsonView Fields::operator[](std::string_view key) {
  const JsonView value = object_[key];
  if (value) read_.push_back(key);
  return value;
}

JsonView Fields::record(std::string_view key, Names known) {
  object(key).ignore(known);
  return object_[key];
}

JsonView Fields::records(std::string_view key, Names known) {
  each(key, [known](Fields& item) { item.ignore(known); });
  return object_[key];
}

std::string_view Fields::word(std::string_view key, Names known) {
  const std::string_view given = (*this)[key].text();
  if (!given.empty() && std::count(known.begin(), known.end(), given) == 0) refuse(key);
  return given;
}

void Fields::expect_kind(Names known) {
  of_unknown_kind_ =
      std::none_of(known.begin(), known.end(), [this](std::string_view key) { return has(key); });
}

void Fields::ignore(Names keys) {
  if (object_) read_.insert(read_.end(), keys.begin(), keys.end());
}

void Fields::expect(std::string_view key, const Json& usual) {
  if (object_[key] == usual) read_.push_back(key);
}

void Fields::refuse(std::string_view key) {
  unsupported_.push_back(fmt::format("{}.{}", path(), key));
}

std::string Fields::path() const {
  if (outer_ == nullptr) return std::string(name_);
  return fmt::format("{}.{}{}", outer_->path(), name_, index_ ? fmt::format("[{}]", *index_) : "");
}

}  // namespace minion::kube
