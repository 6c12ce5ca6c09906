#include <sys/stat.h>
#include <unistd.h>

#include "common/base/files.h"
#include "common/base/process.h"
#include "common/base/strings.h"
#include "minion/commands.h"
#include "static-pods/limits.h"
#include "static-pods/source.h"

namespace minion {
namespace {

// Reads a source, and gives its files the names by which the user knows them.
Result<static_pods::ManifestSet> read_operand(const std::string& operand) {
  const std::string path = operand == "-" ? "/dev/stdin" : operand;
  struct stat status {};
  const bool is_stream =
      operand == "-" || (stat(path.c_str(), &status) == 0 && S_ISFIFO(status.st_mode));
  const auto read_stream = [&](std::string bytes) {
    return static_pods::read_content(base_name(path), std::move(bytes));
  };
  auto reading = is_stream ? read_file(path, static_pods::kMaxSourceSize).and_then(read_stream)
                           : static_pods::read_source(path);
  if (!reading) return reading;

  const auto locate = [&](std::string& file) {
    const bool is_itself = !S_ISDIR(status.st_mode) && file == base_name(path);
    file = is_itself ? path : fmt::format("{}{}{}", path, path.ends_with('/') ? "" : "/", file);
  };
  for (auto& manifest : reading->manifests) locate(manifest.file);
  for (auto& problem : reading->problems) locate(problem.file);
  return reading;
}

class CheckReport {
 public:
  void add(const std::string& operand) {
    auto reading = read_operand(operand);
    if (!reading) return complain(true, printable(reading.error().message, 4096));
    for (const auto& problem : reading->problems) complain(problem.is_error(), problem.str());
    if (reading->manifests.empty() && reading->problems.empty()) {
      complain(false, printable(operand) + ": it holds no pods");
    }
    for (auto& manifest : reading->manifests) add(std::move(manifest));
  }

  std::string text() const { return lines_; }

  std::string json() {
    Json list = Json::object({{"apiVersion", "v1"}, {"kind", "PodList"}});
    return list.set("items", std::move(items_)).dump_indented() + "\n";
  }

  bool failed() const { return failed_; }

 private:
  void add(static_pods::Manifest manifest) {
    const std::string file = printable(manifest.file);
    if (const auto [first, is_new] = files_.emplace(manifest.key(), file); !is_new) {
      complain(false,
               fmt::format("{}: the pod {} is also in {}", file, first->first, first->second));
    }
    lines_ += fmt::format("{}: pod {} is valid\n", file, manifest.key());
    items_.push(std::move(manifest.json));
  }

  void complain(bool is_error, std::string_view text) {
    failed_ = failed_ || is_error;
    fmt::print(stderr, "{}: {}\n", is_error ? "error" : "warning", text);
  }

  std::string lines_;
  Json items_ = Json::array();
  StringMap files_;  // Of each pod, by its key.
  bool failed_ = false;
};

}  // namespace

int check_command(const Arguments& arguments) {
  bool json = false;
  FlagSet flags("minion check", "PATH...",
                "Reads manifests as static pods are read, and reports what is wrong with them. A "
                "PATH is a file, a directory, a zip, or - for standard input. Exits with 1 on any "
                "error.");
  flags.add("json", json, "Print the valid pods as one v1 PodList.");
  const auto parsed = flags.parse_or_exit_code(arguments);
  if (!parsed) return parsed.error();
  if (parsed->operands.empty()) {
    fmt::print(stderr,
               "minion check: name a file, a directory or a zip; see 'minion check --help'\n");
    return kExitUsage;
  }

  CheckReport report;
  for (const std::string& operand : parsed->operands) report.add(operand);
  if (const auto shown = write_all(STDOUT_FILENO, json ? report.json() : report.text()); !shown) {
    fmt::print(stderr, "minion check: {}\n", shown.error().message);
    return kExitFailure;
  }
  return report.failed() ? kExitFailure : 0;
}

}  // namespace minion
