#include "executor/stats/metric_table.h"

#include "executor/stats/stats.h"

namespace minion::executor::stats {

void Cell::add(double value, const StringMap& more_labels) {
  write(fmt::format("{}", value), more_labels);
}

void Cell::add(std::int64_t count, const StringMap& more_labels) {
  write(std::to_string(count), more_labels);
}

void Cell::add(Duration seconds, const StringMap& more_labels) {
  add(in_seconds(seconds), more_labels);
}

void Cell::write(std::string_view value, const StringMap& more_labels) {
  text_.append(family_).append(suffix_);
  if (!labels_.empty() || !more_labels.empty()) {
    const char* between = labels_.empty() || more_labels.empty() ? "" : ",";
    text_.append("{").append(labels_).append(between).append(format_labels(more_labels)) += '}';
  }
  text_.append(" ").append(value);
  if (time_) text_.append(" ").append(std::to_string(time_->time_since_epoch() / 1ms));
  text_ += '\n';
}

void add_gauge(Document& document, std::string_view name, std::string_view help, std::int64_t value,
               const StringMap& labels) {
  std::string text = metric_heading(name, "gauge", help);
  Cell(text, name, "").add(value, labels);
  document.append(std::move(text));
}

}  // namespace minion::executor::stats
