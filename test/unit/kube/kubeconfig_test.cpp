#include "common/kube/kubeconfig.h"

#include "common/base/encoding.h"
#include "support/results.h"
#include "support/temp_dir.h"

namespace minion::test {

struct Kubeconfig : testing::Test {
  static std::string pem(std::string_view body) {
    return fmt::format("-----BEGIN TEST-----\n{}\n-----END TEST-----\n", body);
  }

  Result<kube::Config> load(std::string_view text) const {
    return kube::load_kubeconfig(dir.write("etc/config", text));
  }

  // The cluster's fields are on line 2, and the user's on line 4.
  Result<kube::Config> load(std::string_view cluster, std::string_view user) const {
    return load(fmt::format(R"(clusters:
- {{name: c, cluster: {{{}}}}}
users:
- {{name: u, user: {{{}}}}}
contexts:
- {{name: x, context: {{cluster: c, user: u}}}}
)",
                            cluster, user));
  }

  Result<kube::Config> load_user(std::string_view user) const { return load("server: api", user); }

  TempDir dir;
};

TEST_F(Kubeconfig, ReadsWhatKubectlWrites) {
  const auto config = load(fmt::format(R"(apiVersion: v1
clusters:
- cluster:
    certificate-authority-data: {}
    disable-compression: true
    extensions:
    - {{name: tool, extension: {{version: 1}}}}
    proxy-url: http://proxy.test:3128
    server: https://api.test:6443/
    tls-server-name: kubernetes
  name: main
contexts:
- context: {{cluster: main, namespace: web, user: node}}
  name: node@main
current-context: node@main
kind: Config
preferences: {{}}
users:
- name: node
  user:
    as-user-extra: {{}}
    client-certificate-data: {}
    client-key-data: {}
)",
                                       base64_encode(pem("ca")), base64_encode(pem("certificate")),
                                       base64_encode(pem("key"))));
  ASSERT_TRUE(succeeded(config));
  EXPECT_EQ(config->path, dir.path("etc/config"));
  EXPECT_EQ(config->server, "https://api.test:6443");
  EXPECT_EQ(config->proxy_url, "http://proxy.test:3128");
  EXPECT_EQ(config->tls.server_name, "kubernetes");
  EXPECT_EQ(config->tls.ca_pem, pem("ca"));
  EXPECT_EQ(config->tls.certificate_pem, pem("certificate"));
  EXPECT_EQ(config->tls.key_pem, pem("key"));
  EXPECT_FALSE(config->tls.insecure);
  EXPECT_EQ(config->token, "");
}

TEST_F(Kubeconfig, PathsStartFromItsOwnDirectory) {
  dir.write("etc/pki/ca.crt", pem("ca"));
  dir.write("node.crt", pem("certificate"));
  const auto config =
      load("server: api, certificate-authority: pki/ca.crt",
           "client-certificate: ../node.crt, client-key: " + dir.write("key", pem("key")));
  ASSERT_TRUE(succeeded(config));
  EXPECT_EQ(config->tls.ca_pem, pem("ca"));
  EXPECT_EQ(config->tls.certificate_pem, pem("certificate"));
  EXPECT_EQ(config->tls.key_pem, pem("key"));
}

TEST_F(Kubeconfig, InlineDataBeatsAFile) {
  const auto config = load(
      "server: api, certificate-authority: none, "
      "certificate-authority-data: " +
          base64_encode(pem("ca")),
      "");
  EXPECT_EQ(config.value().tls.ca_pem, pem("ca"));
}

TEST_F(Kubeconfig, ATokenIsTakenAsWritten) {
  for (const std::string token : {"abc.def", "123456", "0123", "12e3", "783e11.10", "no"}) {
    EXPECT_EQ(load_user("token: " + token).value().token, token);
  }
}

TEST_F(Kubeconfig, ATokenFileBeatsATokenHoweverItWasSaved) {
  using namespace std::string_literals;
  for (const auto& bytes : {"ab"s, "ab\n"s, "\uFEFFab\r\n"s, "\xFF\xFE"s + "a\0b\0\r\0\n\0"s}) {
    dir.write("etc/token", bytes);
    EXPECT_EQ(load_user("token: old, tokenFile: token").value().token, "ab");
  }
}

TEST_F(Kubeconfig, ServersAreMadeWholeUrls) {
  EXPECT_EQ(load("server: 'api:6443'", "").value().server, "https://api:6443");
  EXPECT_EQ(load("server: 'HTTP://api/Prefix//'", "").value().server, "http://api/Prefix");
  EXPECT_TRUE(load("server: api, insecure-skip-tls-verify: yes", "").value().tls.insecure);
}

TEST_F(Kubeconfig, TakesTheCurrentContext) {
  const std::string two = R"(
clusters: [{name: 1, cluster: {server: one}}, {name: 1.10, cluster: {server: two}}]
users: [{name: u, user: {token: t}}, {name: unused, user: {exec: {command: login}}}]
contexts:
- {name: anonymous, context: {cluster: 1}}
- {name: no, context: {cluster: 1.10, user: u}}
- {name: lost, context: {cluster: 1, user: nobody}}
)";
  EXPECT_EQ(load(two + "current-context: anonymous").value().server, "https://one");
  EXPECT_EQ(load(two + "current-context: anonymous").value().token, "");
  EXPECT_EQ(load(two + "current-context: no").value().server, "https://two");
  EXPECT_EQ(load(two + "current-context: no").value().token, "t");
  EXPECT_TRUE(failed_with(load(two), "several contexts; set current-context"));
  EXPECT_TRUE(failed_with(load(two + "current-context: b"),
                          "line 8: current-context: there is no context named \"b\", only "
                          "anonymous, no, lost"));
  EXPECT_TRUE(failed_with(load(two + "current-context: lost"),
                          "line 7: contexts[2].context.user: there is no user named \"nobody\""));
  EXPECT_TRUE(failed_with(load(two + "currentContext: no"), "did you mean \"current-context\""));
}

TEST_F(Kubeconfig, ABadClusterIsNamed) {
  dir.write("etc/ca", pem("ca"));
  dir.write("etc/half", pem("ca").substr(0, 24));
  for (const auto& [fields, error] : std::vector<std::pair<std::string, std::string>>{
           {"", "line 2: clusters[0].cluster.server: is required"},
           {"server: 'ftp://api'", "is not an http or https URL"},
           {"server: 'https://'", "is not an http or https URL"},
           {"server: a b", "is not an http or https URL"},
           {"server: [a]", "server: must be a single value"},
           {"server: a, insecure-skip-tls-verify: 'true'", "must be true or false"},
           {"server: a, insecure-skip-tls-verify: true, certificate-authority: ca", "go unused"},
           {"server: a, certificate_authority: ca", "did you mean \"certificate-authority\""},
           {"server: a, certificate-authority: none", dir.path("etc/none") + ": No such file"},
           {"server: a, certificate-authority: half", "certificate-authority: is cut short"},
           {"server: a, certificate-authority-data: aGk=", "is not PEM"},
           {"server: a, certificate-authority-data: DATA+OMITTED!", "is not base64"}}) {
    EXPECT_TRUE(failed_with(load(fields, ""), error)) << fields;
  }
}

TEST_F(Kubeconfig, ABadUserIsNamedAndItsSecretIsNot) {
  dir.write("etc/empty", "\n");
  dir.write("etc/key", pem("secret"));
  const std::string encoded = base64_encode(pem("secret"));
  for (const auto& [fields, error] : std::vector<std::pair<std::string, std::string>>{
           {"exec: {command: login}", "line 4: users[0].user.exec: is not supported"},
           {"username: a, password: secret", "username: is not supported"},
           {"as-groups: [admins]", "as-groups: is not supported"},
           {"token-file: key", "did you mean \"tokenFile\""},
           {"tokenFile: none", "No such file"},
           {"tokenFile: empty", "the file is empty"},
           {"tokenFile: key", "a token is one word"},
           {R"(token: "secret\r\nHeader: 1")", "a token is one word"},
           {"token: Bearer secret", "a token is one word"},
           {"client-key: key", "needs both client-certificate and client-key"},
           {"client-key: " + encoded, "base64 goes in client-key-data"},
           {"client-key-data: '" + pem("secret") + "'", "encoded as base64"}}) {
    const auto config = load_user(fields);
    ASSERT_TRUE(failed_with(config, error)) << fields;
    EXPECT_FALSE(contains(config.error().message, "secret"));
    EXPECT_FALSE(contains(config.error().message, encoded));
  }
}

TEST_F(Kubeconfig, ABadFileIsNamed) {
  const std::string context = "contexts: [{name: x, context: {cluster: c}}]\n";
  for (const auto& [text, error] : std::vector<std::pair<std::string, std::string>>{
           {"", "it is empty"},
           {"just words", "it is not a kubeconfig"},
           {"kind: Pod", "it is not a kubeconfig"},
           {"kind: Config", "it has no list of contexts"},
           {"a: b\n\tc: d\n", "line 2: invalid YAML"},
           {context, "it has no list of clusters"},
           {context + "clusters: [{name: c}, {name: c}]", "an earlier cluster has this name too"},
           {context + "clusters: [{name: c, server: a}]", "does it belong under \"cluster\""},
           {context + "clusters: [{name: c, cluster: a}]", "cluster: must be a map"}}) {
    const auto config = load(text);
    EXPECT_TRUE(failed_with(config, error)) << text;
    EXPECT_TRUE(failed_with(config, dir.path("etc/config")));
  }
  EXPECT_TRUE(failed_with(kube::load_kubeconfig(dir.path("none")), "No such file"));
  EXPECT_TRUE(failed_with(kube::load_kubeconfig(dir.path()), "Is a directory"));
}

}  // namespace minion::test
