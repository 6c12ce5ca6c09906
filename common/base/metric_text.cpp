#include "common/base/metric_text.h"

#include "common/base/strings.h"

namespace minion {

std::string_view usual_metric_type(std::string_view name) {
  return name.ends_with("_total") ? "counter" : "gauge";
}

std::string metric_heading(std::string_view name, std::string_view type, std::string_view help) {
  return fmt::format("# HELP {0} {1}\n# TYPE {0} {2}\n", name, help, type);
}

std::string format_labels(const StringMap& labels) {
  std::string text;
  for (const auto& [name, value] : labels) {
    text += (text.empty() ? "" : ",") + name + "=\"";
    for (const char each : printable(value)) {
      if (each == '"' || each == '\\') text += '\\';
      text += each;
    }
    text += '"';
  }
  return text;
}

}  // namespace minion
