#include "static-pods/manifest_file.h"

#include <algorithm>

#include "common/base/strings.h"
#include "static-pods/diagnostics.h"
#include "static-pods/limits.h"
#include "static-pods/rules.h"
#include "static-pods/schema.h"

namespace minion::static_pods {
namespace {

// Takes apart the "line N: " that parse_yaml() begins with.
Problem syntax_problem(const std::string& file, std::string_view message) {
  constexpr std::string_view kLine = "line ";
  const auto colon = message.find(": ");
  const auto line = parse_integer(message.substr(kLine.size(), colon - kLine.size()));
  return {.file = file,
          .line = static_cast<int>(line.value_or(0)),
          .text = std::string(line ? message.substr(colon + 2) : message)};
}

bool is_list_kind(std::string_view kind) {
  return kind == "List" || kind == "PodList";
}

std::string refuse_kind(std::string_view kind, std::string_view name) {
  if (const std::string advice = did_you_mean(trim(kind), {"Pod", "PodList", "List"});
      !advice.empty()) {
    return fmt::format("{} is not a kind{}", in_quotes(kind), advice);
  }
  return fmt::format("{}{} cannot be a static pod; only a Pod can", printable(kind, 80),
                     name.empty() ? "" : " " + in_quotes(name));
}

class FileReader {
 public:
  explicit FileReader(const std::string& name) : name_(name), diagnostics_(name) {}

  void read(const YamlDocument& document) {
    diagnostics_.enter(document);
    read_object({document.value, ""}, false);
  }

  ManifestFile finish() {
    const bool usable = diagnostics_.error_count() == 0;
    if (!usable) manifests_.clear();
    return {std::move(manifests_), diagnostics_.take(), usable};
  }

 private:
  // The items of a PodList may leave out their kind and apiVersion.
  void read_object(const Field& object, bool in_pod_list) {
    if (object.value.type() != JsonView::Type::kObject) {
      const bool is_array = object.value.type() == JsonView::Type::kArray;
      diagnostics_.error(object, is_array
                                     ? "a bare list is not a manifest; separate pods with ---, "
                                       "or make them the items of a List"
                                     : "this is not a manifest, which is a map with kind: Pod");
      return;
    }
    const std::string kind = object["kind"].value.string(in_pod_list ? "Pod" : "");
    const std::string version = object["apiVersion"].value.string(in_pod_list ? "v1" : "");
    if (!check_type(object, kind, version)) return;
    if (kind == "Pod") return read_pod(object);

    check_schema(object, "PodList", diagnostics_);
    const Field items = object["items"];
    if (items && items.value.type() != JsonView::Type::kArray) {
      diagnostics_.error(items, "must be a list");
    }
    for (const Field& item : items.items()) read_object(item, kind == "PodList");
  }

  bool check_type(const Field& object, const std::string& kind, const std::string& version) {
    if (kind.empty()) {
      report_missing(object, "kind", "Pod");
    } else if (kind != "Pod" && !is_list_kind(kind)) {
      diagnostics_.error(object["kind"], refuse_kind(kind, object["metadata"]["name"].text()));
    } else if (version.empty()) {
      report_missing(object, "apiVersion", "v1");
    } else if (version != "v1") {
      diagnostics_.error(object["apiVersion"],
                         fmt::format("{} is not a version of {} that Kubernetes has; use v1",
                                     in_quotes(version), kind));
    } else {
      return true;
    }
    return false;
  }

  void report_missing(const Field& object, const std::string& key, std::string_view usual) {
    for (const auto& member : object.value.members()) {
      if (member.first == key || !closest_match(member.first, {key})) continue;
      diagnostics_.error(object[member.first], "unknown field" + did_you_mean(member.first, {key}));
      return;
    }
    diagnostics_.error(object[key], fmt::format("is required, as in \"{}: {}\"", key, usual));
  }

  void read_pod(const Field& written) {
    const std::size_t earlier_errors = diagnostics_.error_count();
    const Json pod = check_schema(written, "Pod", diagnostics_);
    if (diagnostics_.error_count() > earlier_errors) return;
    check_rules({pod, written.path}, diagnostics_);

    Json metadata = pod["metadata"];
    metadata.set("namespace", metadata["namespace"].string("default"));
    Manifest manifest{name_, diagnostics_.line_of(written), Json::object({{"apiVersion", "v1"}})};
    manifest.json.set("kind", "Pod").set("metadata", std::move(metadata)).set("spec", pod["spec"]);

    if (const auto [first, is_new] = lines_.emplace(manifest.key(), manifest.line); !is_new) {
      diagnostics_.error(written["metadata"]["name"],
                         fmt::format("the pod {} is also on line {}", first->first, first->second));
    }
    for (const std::string& path : kube::decode_pod_spec(pod["spec"]).unsupported_fields) {
      diagnostics_.warning(written[path], "Minion does not support this, and will not run the pod");
    }
    manifests_.push_back(std::move(manifest));
  }

  std::string name_;
  Diagnostics diagnostics_;
  std::vector<Manifest> manifests_;
  std::map<std::string, int> lines_;  // Of each pod, by its key.
};

}  // namespace

ManifestFile read_manifest_file(const std::string& name, std::string_view bytes) {
  if (std::ssize(bytes) > kMaxFileSize.count) {
    return {
        .problems = {{.file = name, .text = fmt::format("it is larger than {}", kMaxFileSize)}}};
  }
  const auto documents = parse_yaml(bytes);
  if (!documents) return {.problems = {syntax_problem(name, documents.error().message)}};
  if (documents->empty()) {
    return {.problems = {{.severity = Problem::Severity::kWarning,
                          .file = name,
                          .text = "it is empty, or has only comments"}}};
  }
  FileReader reader(name);
  for (const YamlDocument& document : *documents) reader.read(document);
  return reader.finish();
}

}  // namespace minion::static_pods
