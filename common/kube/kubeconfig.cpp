#include "common/kube/kubeconfig.h"

#include "common/base/encoding.h"
#include "common/base/strings.h"
#include "common/base/yaml.h"

namespace minion::kube {
namespace {

// The body of the entry with that name in a list such as "clusters".
Result<JsonView> find_entry(JsonView root, std::string_view kind, std::string_view name) {
  std::vector<std::string> names;
  for (const JsonView entry : root[fmt::format("{}s", kind)].items()) {
    if (entry["name"].text() == name) return entry[kind];
    names.push_back(entry["name"].string());
  }
  if (names.empty()) return fail("it has no {}s", kind);
  return fail("it has no {} named \"{}\", only {}", kind, printable(name),
              printable(join(names, ", ")));
}

// A PEM given inline as FIELD-data, or in the file named by FIELD.
Result<> read_pem(JsonView entry, const std::string& field, const std::string& directory,
                  std::string& pem) {
  const std::string_view data = entry[field + "-data"].text();
  const std::string file = entry[field].string();
  if (data.empty() && file.empty()) return {};
  const std::string source = data.empty() ? field : field + "-data";
  auto content = data.empty() ? read_file(absolute_path(file, directory)) : base64_decode(data);
  if (!content) return fail(content.error(), "{}", source);
  if (content->find("-----BEGIN ") == std::string::npos) return fail("{} is not PEM", source);
  pem = std::move(*content);
  return {};
}

Result<> read_cluster(JsonView cluster, const std::string& directory, Config& config) {
  config.server = trim(cluster["server"].text());
  while (config.server.ends_with('/')) config.server.pop_back();
  if (config.server.empty()) return fail("its cluster has no server");
  if (config.server.find("://") == std::string::npos) config.server.insert(0, "https://");
  if (!config.server.starts_with("https://") && !config.server.starts_with("http://")) {
    return fail("the server \"{}\" is not an http or https URL", printable(config.server));
  }
  config.proxy_url = cluster["proxy-url"].string();
  config.tls.server_name = cluster["tls-server-name"].string();
  config.tls.insecure = cluster["insecure-skip-tls-verify"].boolean();
  return read_pem(cluster, "certificate-authority", directory, config.tls.ca_pem);
}

Result<> read_user(JsonView user, const std::string& directory, Config& config) {
  for (const auto* field : {"exec", "auth-provider", "username", "as"}) {
    if (user[field]) {
      return fail(
          "its user has \"{}\", which is not supported; use a token, a tokenFile or a "
          "client certificate",
          field);
    }
  }
  config.token = trim(user["token"].text());
  if (const JsonView file = user["tokenFile"]; !file.text().empty()) {
    const auto token = read_file(absolute_path(file.string(), directory));
    if (!token) return fail(token.error(), "tokenFile");
    config.token = trim(*token);
  }
  http::TlsOptions& tls = config.tls;
  auto read = read_pem(user, "client-certificate", directory, tls.certificate_pem);
  if (read) read = read_pem(user, "client-key", directory, tls.key_pem);
  if (read && tls.certificate_pem.empty() != tls.key_pem.empty()) {
    return fail("its user needs both client-certificate and client-key");
  }
  return read;
}

Result<> read_context(JsonView root, Config& config) {
  std::string_view name = root["current-context"].text();
  if (const auto contexts = root["contexts"].items(); name.empty() && !contexts.empty()) {
    if (contexts.size() > 1) return fail("it has several contexts; set current-context");
    name = contexts[0]["name"].text();
  }
  const auto context = find_entry(root, "context", name);
  if (!context) return fail(context.error());

  const std::string directory = parent_path(config.path);
  const auto cluster = find_entry(root, "cluster", (*context)["cluster"].text());
  if (!cluster) return fail(cluster.error());
  if (auto read = read_cluster(*cluster, directory, config); !read) return read;

  if ((*context)["user"].text().empty()) return {};
  const auto user = find_entry(root, "user", (*context)["user"].text());
  if (!user) return fail(user.error());
  return read_user(*user, directory, config);
}

}  // namespace

Result<Config> load_kubeconfig(const std::string& path) {
  const auto document = read_yaml_file(path);
  if (!document) {
    return fail("cannot use the kubeconfig: {}; mend it, or name another with --kubeconfig",
                document.error().message);
  }
  Config config{.path = absolute_path(path)};
  if (const auto read = read_context(document->value, config); !read) {
    return fail(read.error(), "cannot use the kubeconfig {}", path);
  }
  return config;
}

}  // namespace minion::kube
