#include "common/kube/kubeconfig.h"

#include <algorithm>

#include "common/base/encoding.h"
#include "common/base/strings.h"
#include "common/base/text.h"
#include "common/base/yaml.h"

namespace minion::kube {
namespace {

constexpr std::string_view kPemStartInBase64 = "LS0tLS1CRUdJ";

// A value in a kubeconfig, with its path and line for messages. A message never shows a value that
// could be a secret.
class ConfigValue {
 public:
  ConfigValue(const YamlDocument& document, const std::string& file)
      : document_(&document), file_(&file), value_(document.value) {}

  ConfigValue operator[](std::string_view key) const {
    return child(value_[key], path_.empty() ? std::string(key) : fmt::format("{}.{}", path_, key));
  }

  std::vector<ConfigValue> items() const {
    int index = 0;
    return value_.map(
        [&](JsonView item) { return child(item, fmt::format("{}[{}]", path_, index++)); });
  }

  JsonView json() const { return value_; }
  bool is_set() const { return value_ && (is_collection() ? value_.size() > 0 : !text().empty()); }

  // A name or a token may look like a number, or like "no".
  std::string text() const { return std::string(trim(document_->as_written(path_, value_))); }

  Failure invalid(std::string_view what) const {
    if (path_.empty()) return fail("{}", what);
    return fail("line {}: {}: {}", document_->line_of(path_), printable(path_), what);
  }

  // kubectl ignores a key that it does not know, so a misspelt key silently loses the credentials.
  // Here an unknown key is an error if it resembles a known one, and is ignored otherwise.
  Result<> expect_map_of_scalars(const std::vector<std::string>& keys) const {
    if (value_ && value_.type() != JsonView::Type::kObject) return invalid("must be a map");
    for (const auto& member : value_.members()) {
      const ConfigValue field = (*this)[member.first];
      const auto meant = closest_match(member.first, keys);
      if (meant && *meant != member.first) {
        return field.invalid(fmt::format("unknown field (did you mean \"{}\"?)", *meant));
      }
      if (meant && field.is_collection()) return field.invalid("must be a single value");
    }
    return {};
  }

  // The text of the file that this names, by a path that starts from the kubeconfig's directory.
  Result<std::string> read_named_file() const {
    const std::string path = absolute_path(text(), parent_path(*file_));
    const auto bytes = read_file(path, mebibytes(4));
    if (!bytes) return invalid(printable(bytes.error().message));
    auto content = decode_text(*bytes);
    if (!content) return invalid(fmt::format("{}, {}", printable(path), content.error().message));
    return content;
  }

 private:
  bool is_collection() const {
    return value_.type() == JsonView::Type::kArray || value_.type() == JsonView::Type::kObject;
  }

  ConfigValue child(JsonView value, std::string path) const {
    ConfigValue other = *this;
    other.value_ = value;
    other.path_ = std::move(path);
    return other;
  }

  const YamlDocument* document_;
  const std::string* file_;
  JsonView value_;
  std::string path_;
};

bool is_one_ascii_word(std::string_view text) {
  return std::all_of(text.begin(), text.end(),
                     [](char letter) { return letter > ' ' && letter <= '~'; });
}

// The body of the entry that `name` refers to, in a list such as "clusters".
Result<ConfigValue> find_entry(const ConfigValue& root, const std::string& kind,
                               const ConfigValue& name) {
  std::optional<ConfigValue> found;
  std::vector<std::string> names;
  for (const ConfigValue& entry : root[kind + "s"].items()) {
    names.push_back(entry["name"].text());
    if (names.back() != name.text()) continue;
    if (found) return entry["name"].invalid(fmt::format("an earlier {} has this name too", kind));
    for (const auto& member : entry.json().members()) {
      if (member.first == "name" || member.first == kind) continue;
      return entry[member.first].invalid(
          fmt::format("unknown field (does it belong under \"{}\"?)", kind));
    }
    found = entry[kind];
  }
  if (found) return *found;
  if (names.empty()) return root.invalid(fmt::format("it has no list of {}s", kind));
  return name.invalid(fmt::format("there is no {} named \"{}\", only {}", kind,
                                  printable(name.text()), printable(join(names, ", "))));
}

// A PEM given inline as FIELD-data, or else in the file named by FIELD.
Result<> read_pem(const ConfigValue& entry, const std::string& field, std::string& pem) {
  const ConfigValue data = entry[field + "-data"];
  const ConfigValue source = data.is_set() ? data : entry[field];
  if (!source.is_set()) return {};
  if (source.text().find("-----BEGIN ") != std::string::npos) {
    return source.invalid(fmt::format("a PEM goes in {}-data, encoded as base64", field));
  }
  if (!data.is_set() && source.text().starts_with(kPemStartInBase64)) {
    return source.invalid(fmt::format("this takes a file's path; base64 goes in {}-data", field));
  }
  auto content = data.is_set() ? base64_decode(data.text()) : source.read_named_file();
  if (!content) return data.is_set() ? data.invalid("is not base64") : fail(content.error());
  if (content->find("-----BEGIN ") == std::string::npos) return source.invalid("is not PEM");
  if (content->find("-----END ") == std::string::npos) return source.invalid("is cut short");
  pem = std::move(*content);
  return {};
}

Result<std::string> read_server(const ConfigValue& field) {
  if (!field.is_set()) return field.invalid("is required");
  auto url = http::parse_base_url(field.text());
  if (url && is_one_ascii_word(field.text())) return url;
  return field.invalid(fmt::format("\"{}\" is not an http or https URL", printable(field.text())));
}

Result<> read_cluster(const ConfigValue& cluster, Config& config) {
  auto checked = cluster.expect_map_of_scalars({"server", "proxy-url", "tls-server-name",
                                                "insecure-skip-tls-verify", "certificate-authority",
                                                "certificate-authority-data"});
  if (!checked) return checked;
  auto server = read_server(cluster["server"]);
  if (!server) return fail(server.error());
  config.server = std::move(*server);
  config.proxy_url = cluster["proxy-url"].text();
  config.tls.server_name = cluster["tls-server-name"].text();

  const ConfigValue insecure = cluster["insecure-skip-tls-verify"];
  if (insecure.json() && !insecure.json().optional_boolean().has_value()) {
    return insecure.invalid("must be true or false, without quotes");
  }
  config.tls.insecure = insecure.json().boolean();
  checked = read_pem(cluster, "certificate-authority", config.tls.ca_pem);
  if (checked && config.tls.insecure && !config.tls.ca_pem.empty()) {
    return insecure.invalid("the certificate authority would go unused; remove one of the two");
  }
  return checked;
}

// As in kubectl, a tokenFile beats a token.
Result<> read_token(const ConfigValue& user, std::string& token) {
  const ConfigValue file = user["tokenFile"];
  const ConfigValue source = file.is_set() ? file : user["token"];
  const auto text = file.is_set() ? file.read_named_file() : source.text();
  if (!text) return fail(text.error());
  token = trim(*text);
  if (file.is_set() && token.empty()) return file.invalid("the file is empty");
  if (is_one_ascii_word(token)) return {};
  return source.invalid("a token is one word of ASCII, with no spaces or line breaks");
}

Result<> read_user(const ConfigValue& user, Config& config) {
  for (const auto* key : {"exec", "auth-provider", "username", "password", "as", "as-uid",
                          "as-groups", "as-user-extra"}) {
    if (user[key].is_set()) {
      return user[key].invalid(
          "is not supported; use a token, a tokenFile or a client certificate");
    }
  }
  http::TlsOptions& tls = config.tls;
  auto read = user.expect_map_of_scalars({"token", "tokenFile", "client-certificate", "client-key",
                                          "client-certificate-data", "client-key-data"});
  if (read) read = read_token(user, config.token);
  if (read) read = read_pem(user, "client-certificate", tls.certificate_pem);
  if (read) read = read_pem(user, "client-key", tls.key_pem);
  if (read && tls.certificate_pem.empty() != tls.key_pem.empty()) {
    return user.invalid("needs both client-certificate and client-key");
  }
  return read;
}

Result<ConfigValue> find_context(const ConfigValue& root) {
  if (!root.json()) return root.invalid("it is empty");
  if (root.json().type() != JsonView::Type::kObject ||
      (root["kind"].is_set() && root["kind"].text() != "Config")) {
    return root.invalid("it is not a kubeconfig, which is a map with kind: Config");
  }
  if (auto checked = root.expect_map_of_scalars({"current-context"}); !checked) {
    return fail(checked.error());
  }
  const ConfigValue current = root["current-context"];
  const auto contexts = root["contexts"].items();
  if (current.is_set() || contexts.empty()) return find_entry(root, "context", current);
  if (contexts.size() > 1) return root.invalid("it has several contexts; set current-context");
  return find_entry(root, "context", contexts[0]["name"]);
}

Result<> read_context(const ConfigValue& root, Config& config) {
  const auto context = find_context(root);
  if (!context) return fail(context.error());
  if (auto checked = context->expect_map_of_scalars({"cluster", "user"}); !checked) return checked;

  const auto cluster = find_entry(root, "cluster", (*context)["cluster"]);
  if (!cluster) return fail(cluster.error());
  if (auto read = read_cluster(*cluster, config); !read) return read;

  if (!(*context)["user"].is_set()) return {};
  const auto user = find_entry(root, "user", (*context)["user"]);
  if (!user) return fail(user.error());
  return read_user(*user, config);
}

}  // namespace

http::Credentials Config::credentials() const {
  http::Credentials all = http::credentials_in(tls, path);
  http::add_token(all, "token", path, token);
  return all;
}

Result<Config> load_kubeconfig(const std::string& path) {
  const auto document = read_yaml_file(path);
  if (!document) {
    return fail("cannot use the kubeconfig: {}; mend it, or name another with --kubeconfig",
                document.error().message);
  }
  Config config{.path = absolute_path(path)};
  if (const auto read = read_context({*document, config.path}, config); !read) {
    return fail(read.error(), "cannot use the kubeconfig {}", path);
  }
  return config;
}

}  // namespace minion::kube
