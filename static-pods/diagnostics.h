// What the checks of a pod share: a value with its path, and a collector of the problems found.
#pragma once

#include <string>
#include <string_view>
#include <vector>

#include "common/base/yaml.h"
#include "static-pods/problem.h"

namespace minion::static_pods {

struct Field {
  JsonView value;
  std::string path;

  explicit operator bool() const { return static_cast<bool>(value); }
  Field operator[](std::string_view key) const;
  std::vector<Field> items() const;
  std::string_view text() const { return value.text(); }
};

// The problems of one file. It keeps the first kMaxProblemsPerFile of each severity.
class Diagnostics {
 public:
  explicit Diagnostics(std::string file) : file_(std::move(file)) {}

  // The fields that are reported next are in this document, which must outlive those reports.
  void enter(const YamlDocument& document) { document_ = &document; }

  void error(const Field& field, std::string text);
  void warning(const Field& field, std::string text);

  int line_of(const Field& field) const { return document_->line_of(field.path); }
  std::string as_written(const Field& field) const;
  std::size_t error_count() const { return errors_; }

  // The errors in the order of their lines, or if there are none the warnings.
  std::vector<Problem> take();

 private:
  void add(Problem::Severity severity, const Field& field, std::string text);

  std::string file_;
  const YamlDocument* document_ = nullptr;
  std::vector<Problem> problems_;
  std::size_t errors_ = 0;
  std::size_t warnings_ = 0;
};

// Outside text for a message, cut short and in quotes.
std::string in_quotes(std::string_view text);

// " (did you mean "image"?)", or nothing.
std::string did_you_mean(std::string_view word, const std::vector<std::string>& candidates);

}  // namespace minion::static_pods
