#include "executor/images/provider_config.h"

#include <sys/stat.h>
#include <unistd.h>

#include <algorithm>
#include <set>

#include "common/base/files.h"
#include "common/base/strings.h"
#include "executor/runtime/image_names.h"

namespace minion::executor::images {
namespace {

using Words = std::vector<std::string>;

// A value in the file. Whatever is wrong with it reads as empty, and the first fault is kept.
class Setting {
 public:
  Setting(const YamlDocument& document, std::optional<Error>& fault)
      : document_(&document), fault_(&fault), value_(document.value) {}

  explicit operator bool() const { return static_cast<bool>(value_); }

  Setting operator[](std::string_view key) const {
    return child(value_[key], path_.empty() ? std::string(key) : fmt::format("{}.{}", path_, key));
  }

  void require(bool holds, std::string_view problem) const {
    if (holds || *fault_) return;
    *fault_ = Error{fmt::format("line {}: {} {}", document_->line_of(path_),
                                path_.empty() ? "the file" : printable(path_), problem)};
  }

  const Setting& required() const {
    require(static_cast<bool>(value_), "is missing");
    return *this;
  }

  void expect_fields(const Words& known) const {
    require(value_.type() == JsonView::Type::kObject, "must be a mapping of " + join(known, ", "));
    for (const auto& member : value_.members()) {
      if (std::ranges::count(known, member.first) != 0) continue;
      const auto meant = closest_match(member.first, known);
      (*this)[member.first].require(
          false,
          meant ? fmt::format("is not a field (did you mean {}?)", *meant) : "is not a field");
    }
  }

  std::vector<Setting> items() const {
    require(!value_ || value_.type() == JsonView::Type::kArray, "must be a list");
    std::vector<Setting> all;
    for (const JsonView item : value_.items()) {
      all.push_back(child(item, fmt::format("{}[{}]", path_, all.size())));
    }
    return all;
  }

  std::string text() const {
    const JsonView::Type type = value_.type();
    require(type != JsonView::Type::kArray && type != JsonView::Type::kObject, "must be text");
    std::string written = document_->as_written(path_, value_);
    require(written.find('\0') == std::string::npos, "holds a null character");
    return written;
  }

  Words texts() const {
    Words all;
    for (const Setting& item : items()) all.push_back(item.required().text());
    return all;
  }

  std::string one_of(const Words& known) const {
    std::string word = required().text();
    require(std::ranges::count(known, word) != 0,
            fmt::format("is \"{}\", and must be {}", printable(word), join(known, " or ")));
    return word;
  }

  bool boolean() const {
    required().require(value_.type() == JsonView::Type::kBoolean, "must be true or false");
    return value_.boolean();
  }

 private:
  Setting child(JsonView value, std::string path) const {
    Setting made = *this;
    made.value_ = value;
    made.path_ = std::move(path);
    return made;
  }

  const YamlDocument* document_;
  std::optional<Error>* fault_;
  JsonView value_;
  std::string path_;
};

Words versions_of(const std::string& group) {
  return {group + "/v1", group + "/v1beta1", group + "/v1alpha1"};
}

std::string decode_image_pattern(const Setting& setting) {
  std::string pattern = setting.required().text();
  const RegistryPath place = parse_registry_path(pattern);
  const bool has_good_port = place.port.empty() || parse_integer(place.port.substr(1)) > 0;
  setting.require(
      !place.host.empty() && has_good_port && pattern.find_first_of(" \t\n,") == std::string::npos,
      fmt::format("is \"{}\", and must be HOST, HOST:PORT or either with a /PATH",
                  printable(pattern)));
  return pattern;
}

std::string decode_provider_variable(const Setting& setting) {
  setting.expect_fields({"name", "value"});
  const std::string name = setting["name"].required().text();
  setting["name"].require(!name.empty() && name.find('=') == std::string::npos,
                          "must be the name of a variable");
  return name + "=" + setting["value"].text();
}

TokenAttributes decode_token_attributes(const Setting& setting) {
  setting.expect_fields({"serviceAccountTokenAudience", "cacheType", "requireServiceAccount",
                         "requiredServiceAccountAnnotationKeys",
                         "optionalServiceAccountAnnotationKeys"});
  const Setting audience = setting["serviceAccountTokenAudience"];
  const Setting required = setting["requiredServiceAccountAnnotationKeys"];
  const Setting optional = setting["optionalServiceAccountAnnotationKeys"];
  TokenAttributes token{
      audience.text(), setting["cacheType"].one_of({"Token", "ServiceAccount"}) == "Token",
      setting["requireServiceAccount"].boolean(), required.texts(), optional.texts()};
  audience.require(!token.audience.empty(), "is missing");
  required.require(token.requires_account || token.required_annotations.empty(),
                   "needs requireServiceAccount to be true");
  std::set<std::string> seen;
  for (const Setting& keys : {required, optional}) {
    for (const Setting& key : keys.items()) {
      key.require(seen.insert(key.text()).second, "names an annotation for the second time");
    }
  }
  return token;
}

ProviderConfig decode_provider(const Setting& setting) {
  setting.expect_fields({"name", "matchImages", "defaultCacheDuration", "apiVersion", "args", "env",
                         "tokenAttributes"});
  ProviderConfig provider{.name = setting["name"].required().text()};
  const std::string& name = provider.name;
  setting["name"].require(
      !name.empty() && name != "." && name != ".." && name.find_first_of("/ ") == std::string::npos,
      "must be a program's name, with no slash and no space");

  for (const Setting& pattern : setting["matchImages"].items()) {
    provider.match_images.push_back(decode_image_pattern(pattern));
  }
  setting["matchImages"].require(!provider.match_images.empty(), "must have at least one pattern");

  const Setting duration = setting["defaultCacheDuration"];
  provider.default_cache_duration = parse_duration(duration.required().text()).value_or(-1s);
  duration.require(provider.default_cache_duration >= 0s,
                   fmt::format("is \"{}\", and must be a duration such as 12h, 10m or 0s",
                               printable(duration.text())));

  const Words versions = versions_of("credentialprovider.kubelet.k8s.io");
  provider.api_version = setting["apiVersion"].one_of(versions);
  provider.args = setting["args"].texts();
  for (const Setting& variable : setting["env"].items()) {
    provider.variables.push_back(decode_provider_variable(variable));
  }
  if (const Setting token = setting["tokenAttributes"]) {
    token.require(provider.api_version == versions.front(), "needs apiVersion " + versions.front());
    provider.token = decode_token_attributes(token);
  }
  return provider;
}

bool is_of_type(const std::string& path, mode_t type) {
  struct stat status {};
  return ::stat(path.c_str(), &status) == 0 && (status.st_mode & S_IFMT) == type;
}

Result<Words> list_provider_files(const std::string& path) {
  if (!is_of_type(path, S_IFDIR)) return Words{path};
  const auto names = list_directory(path);
  if (!names) return fail(names.error());
  Words files;
  for (const std::string& name : *names) {
    const bool is_config =
        name.ends_with(".json") || name.ends_with(".yaml") || name.ends_with(".yml");
    const std::string file = absolute_path(name, path);
    if (is_config && !is_of_type(file, S_IFDIR)) files.push_back(file);
  }
  if (files.empty()) return fail("{} has no .json, .yaml or .yml file", path);
  return files;
}

Result<std::vector<ProviderConfig>> read_provider_files(const std::string& path) {
  const auto files = list_provider_files(path);
  if (!files) return fail(files.error());
  std::vector<ProviderConfig> all;
  for (const std::string& file : *files) {
    const auto document = read_yaml_file(file);
    if (!document) return fail(document.error());
    const auto providers = decode_provider_config(*document);
    if (!providers) return fail("{}, {}", file, providers.error().message);
    for (const ProviderConfig& provider : *providers) {
      if (std::ranges::count(all, provider.name, &ProviderConfig::name) != 0) {
        return fail("{}: there is already a provider named {}", file, printable(provider.name));
      }
      all.push_back(provider);
    }
  }
  return all;
}

}  // namespace

Result<std::vector<ProviderConfig>> decode_provider_config(const YamlDocument& document) {
  std::optional<Error> fault;
  const Setting file(document, fault);
  file.expect_fields({"apiVersion", "kind", "providers"});
  file["kind"].one_of({"CredentialProviderConfig"});
  file["apiVersion"].one_of(versions_of("kubelet.config.k8s.io"));
  std::vector<ProviderConfig> providers;
  for (const Setting& each : file["providers"].items()) providers.push_back(decode_provider(each));
  if (fault) return fail(*fault);
  return providers;
}

Result<std::vector<ProviderConfig>> read_provider_config(const std::string& path,
                                                         const std::string& bin_dir) {
  if (path.empty()) return {};
  if (bin_dir.empty()) {
    return fail("--image-credential-provider-config needs --image-credential-provider-bin-dir");
  }
  auto providers = read_provider_files(absolute_path(path));
  if (!providers) return fail(providers.error(), "--image-credential-provider-config");
  if (providers->empty())
    return fail("--image-credential-provider-config: {} lists no providers", path);
  for (const ProviderConfig& provider : *providers) {
    const std::string program = bin_dir + "/" + provider.name;
    if (!is_of_type(program, S_IFREG) || ::access(program.c_str(), X_OK) != 0) {
      return fail("--image-credential-provider-bin-dir: {} is missing, or is not executable",
                  printable(program));
    }
  }
  return providers;
}

}  // namespace minion::executor::images
