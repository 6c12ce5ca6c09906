#include "static-pods/manifest.h"

#include <algorithm>
#include <tuple>

#include "static-pods/file_names.h"
#include "static-pods/limits.h"
#include "static-pods/manifest_file.h"

namespace minion::static_pods {
namespace {

// What pods take up in memory. Aliases can make it far more than the size of their files.
struct MemoryCost {
  std::size_t pods = 0;
  std::size_t values = 0;
  Bytes text;

  void add(JsonView value) {
    ++values;
    text += Bytes(std::ssize(value.text()));
    for (const JsonView item : value.items()) add(item);
    for (const auto& [key, member] : value.members()) {
      text += Bytes(std::ssize(key));
      add(member);
    }
  }

  bool is_within_limits() const {
    return pods <= kMaxPods && values <= kMaxValues && text <= kMaxSourceSize;
  }
};

// Accepts or rejects each file as a whole. It must be given the files in order of precedence.
class FileSelector {
 public:
  FileSelector(const Files& files, const FileNames& in_use) : files_(files), in_use_(in_use) {}

  void consider(const std::string& name) {
    if (const auto edited = edited_file_of(name)) {
      return ignore(name, fmt::format("it is an editor's copy of {}", *edited));
    }
    if (is_readme(name)) return;
    const auto original = original_of(name);
    const bool is_copy = original && files_.contains(*original);
    if (is_copy && !taken_.contains(*original) && !in_use_.contains(name)) {
      return ignore(name, fmt::format("it looks like a backup of {}", *original));
    }
    if (full_) return refuse_past_limits(name);

    ManifestFile file = read_manifest_file(name, files_.at(name));
    if (!file.usable && is_copy) {
      return ignore(name, fmt::format("it looks like a backup of {}", *original));
    }
    if (!file.usable) return report(std::move(file.problems));
    if (clashes(name, file) || !fits(name, file)) return;
    if (original) {
      warn(name, "it looks like a backup, but its pods run; move it elsewhere to stop them");
    }
    take(name, std::move(file));
  }

  ManifestSet finish() {
    const auto by_file = [](const auto& a, const auto& b) { return a.file < b.file; };
    std::stable_sort(result_.manifests.begin(), result_.manifests.end(), by_file);
    std::stable_sort(result_.problems.begin(), result_.problems.end(), by_file);
    return std::move(result_);
  }

  bool has_taken(const std::string& name) const { return taken_.contains(name); }

 private:
  void report(std::vector<Problem> problems) {
    for (Problem& problem : problems) result_.problems.push_back(std::move(problem));
  }

  void warn(const std::string& name, std::string text) {
    report({{.severity = Problem::Severity::kWarning, .file = name, .text = std::move(text)}});
  }

  void ignore(const std::string& name, std::string_view reason) {
    warn(name, fmt::format("ignored, as {}", reason));
  }

  bool clashes(const std::string& name, const ManifestFile& file) {
    for (const Manifest& manifest : file.manifests) {
      const auto holder = file_of_pod_.find(manifest.key());
      if (holder == file_of_pod_.end()) continue;
      const std::string clash =
          fmt::format("the pod {} is also in {}", holder->first, holder->second);
      // A backup or an identical copy loses nothing by being ignored, so it only gets a warning.
      if (original_of(name) || files_.at(name) == files_.at(holder->second)) {
        ignore(name, clash);
      } else {
        report({{.file = name,
                 .line = manifest.line,
                 .text = clash + ", which is used; remove or rename one of them"}});
      }
      return true;
    }
    return false;
  }

  bool fits(const std::string& name, const ManifestFile& file) {
    cost_.pods += file.manifests.size();
    for (const Manifest& manifest : file.manifests) cost_.add(manifest.json);
    full_ = !cost_.is_within_limits();
    if (full_) refuse_past_limits(name);
    return !full_;
  }

  void refuse_past_limits(const std::string& name) {
    report(
        {{.file = name,
          .text = fmt::format("the source is past its limit of {} pods, {} values and {} of text",
                              kMaxPods, kMaxValues, kMaxSourceSize)}});
  }

  void take(const std::string& name, ManifestFile file) {
    taken_.insert(name);
    report(std::move(file.problems));
    for (Manifest& manifest : file.manifests) {
      file_of_pod_.emplace(manifest.key(), name);
      result_.manifests.push_back(std::move(manifest));
    }
  }

  const Files& files_;
  const FileNames& in_use_;
  FileNames taken_;
  StringMap file_of_pod_;  // The file of each pod, by its key.
  MemoryCost cost_;
  bool full_ = false;
  ManifestSet result_;
};

}  // namespace

std::string Manifest::key() const {
  const JsonView metadata = json["metadata"];
  return fmt::format("{}/{}", metadata["namespace"].text(), metadata["name"].text());
}

bool ManifestSet::has_errors() const {
  return std::any_of(problems.begin(), problems.end(),
                     [](const Problem& problem) { return problem.is_error(); });
}

ManifestSet read_manifests(Files files, const FileNames& in_use) {
  std::set<std::tuple<bool, bool, std::size_t, std::string>> ranked;
  for (const auto& [name, bytes] : files) {
    ranked.emplace(original_of(name).has_value(), !in_use.contains(name), name.size(), name);
  }
  FileSelector selector(files, in_use);
  for (const auto& rank : ranked) selector.consider(std::get<std::string>(rank));

  ManifestSet reading = selector.finish();
  std::erase_if(files, [&](const auto& file) { return !selector.has_taken(file.first); });
  reading.files = std::move(files);
  return reading;
}

}  // namespace minion::static_pods
