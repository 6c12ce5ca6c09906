// Writes metrics as a table: each row is something that has labels, such as a container, and each
// column is a family of metrics. No I/O.
#pragma once

#include <memory>
#include <optional>

#include "common/base/metric_text.h"
#include "common/base/time.h"
#include "common/base/units.h"
#include "executor/stats/document.h"

namespace minion::executor::stats {

// Takes the samples that one row has in one family. There may be none, or several.
class Cell {
 public:
  Cell(std::string& text, std::string_view family, std::string_view labels)
      : text_(text), family_(family), labels_(labels) {}

  // These two hold for the samples that follow.
  void set_time(WallTime time) { time_ = time; }
  void set_suffix(std::string_view suffix) { suffix_ = suffix; }

  void add(double value, const StringMap& more_labels = {});
  void add(std::int64_t count, const StringMap& more_labels = {});
  void add(Bytes bytes, const StringMap& more_labels = {}) { add(bytes.count, more_labels); }
  void add(Duration seconds, const StringMap& more_labels = {});

 private:
  void write(std::string_view value, const StringMap& more_labels);

  std::string& text_;
  std::string_view family_;
  std::string_view labels_;
  std::string_view suffix_;
  std::optional<WallTime> time_;
};

// A Row has a member `labels`, from format_labels().
template <class Row>
class MetricTable {
 public:
  using Fill = std::function<void(const Row&, Cell&)>;

  MetricTable(Document& document, std::vector<Row> rows)
      : document_(document), rows_(std::make_shared<const std::vector<Row>>(std::move(rows))) {}

  void add(const std::string& name, std::string_view help, Fill fill) {
    add(name, usual_metric_type(name), help, std::move(fill));
  }
  void add(const std::string& name, std::string_view type, std::string_view help, Fill fill) {
    if (rows_->empty()) return;
    document_.append(metric_heading(name, type, help));
    document_.append(rows_->size(), [rows = rows_, name, fill = std::move(fill)](
                                        std::size_t number, std::string& text) {
      const Row& row = (*rows)[number];
      Cell cell(text, name, row.labels);
      fill(row, cell);
    });
  }

 private:
  Document& document_;
  std::shared_ptr<const std::vector<Row>> rows_;
};

// A family that has one sample.
void add_gauge(Document& document, std::string_view name, std::string_view help, std::int64_t value,
               const StringMap& labels = {});

}  // namespace minion::executor::stats
