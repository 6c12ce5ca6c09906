#include "static-pods/diagnostics.h"

#include <algorithm>

#include "common/base/strings.h"
#include "static-pods/limits.h"

namespace minion::static_pods {

Field Field::operator[](std::string_view key) const {
  return {value[key], path.empty() ? std::string(key) : fmt::format("{}.{}", path, key)};
}

std::vector<Field> Field::items() const {
  int index = 0;
  return value.map([&](JsonView item) {
    return Field{item, fmt::format("{}[{}]", path, index++)};
  });
}

void Diagnostics::error(const Field& field, std::string text) {
  if (++errors_ <= kMaxProblemsPerFile) add(Problem::Severity::kError, field, std::move(text));
}

void Diagnostics::warning(const Field& field, std::string text) {
  if (++warnings_ <= kMaxProblemsPerFile) add(Problem::Severity::kWarning, field, std::move(text));
}

void Diagnostics::add(Problem::Severity severity, const Field& field, std::string text) {
  problems_.push_back(
      {severity, file_, line_of(field), printable(field.path, 256), std::move(text)});
}

std::string Diagnostics::as_written(const Field& field) const {
  return document_->as_written(field.path, field.value);
}

std::vector<Problem> Diagnostics::take() {
  if (errors_ > 0) std::erase_if(problems_, [](const Problem& found) { return !found.is_error(); });
  std::stable_sort(problems_.begin(), problems_.end(),
                   [](const Problem& a, const Problem& b) { return a.line < b.line; });
  if (const std::size_t count = errors_ > 0 ? errors_ : warnings_; count > kMaxProblemsPerFile) {
    problems_.push_back({.severity = problems_.back().severity,
                         .file = file_,
                         .text = fmt::format("and {} more", count - kMaxProblemsPerFile)});
  }
  return std::move(problems_);
}

std::string in_quotes(std::string_view text) {
  return fmt::format("\"{}\"", printable(text, 80));
}

std::string did_you_mean(std::string_view word, const std::vector<std::string>& candidates) {
  const auto closest = closest_match(word, candidates);
  return closest ? fmt::format(" (did you mean {}?)", in_quotes(*closest)) : "";
}

}  // namespace minion::static_pods
