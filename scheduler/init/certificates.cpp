#include "scheduler/init/certificates.h"

#include <sys/stat.h>

#include "common/http/certificates.h"
#include "common/kube/kubeconfig.h"

namespace minion::scheduler::init {
namespace {

struct KubeadmCertificate {
  const char* name;  // As `kubeadm certs renew` takes it.
  const char* file;  // In kKubernetesDirectory.
  const char* pod;   // The static pod that uses it, if one does.

  std::string path() const { return fmt::format("{}/{}", kKubernetesDirectory, file); }
};

constexpr KubeadmCertificate kKubeadmCertificates[] = {
    {"etcd-server", "pki/etcd/server.crt", "etcd"},
    {"etcd-peer", "pki/etcd/peer.crt", "etcd"},
    {"etcd-healthcheck-client", "pki/etcd/healthcheck-client.crt", ""},
    {"apiserver", "pki/apiserver.crt", "kube-apiserver"},
    {"apiserver-etcd-client", "pki/apiserver-etcd-client.crt", "kube-apiserver"},
    {"apiserver-kubelet-client", "pki/apiserver-kubelet-client.crt", "kube-apiserver"},
    {"front-proxy-client", "pki/front-proxy-client.crt", "kube-apiserver"},
    {"controller-manager.conf", "controller-manager.conf", "kube-controller-manager"},
    {"admin.conf", "admin.conf", ""},
    {"super-admin.conf", "super-admin.conf", ""},
};

struct OwnLogin {
  const char* user;
  const char* path;
  const char* group;
};

constexpr OwnLogin kOwnLogins[] = {{"minion-gateway", kGatewayKubeconfig, ""},
                                   {"minion-scheduler", kSchedulerKubeconfig, kSchedulerAccount}};

// The file is a certificate, or a kubeconfig that has one. Nothing if it is missing or damaged.
std::optional<http::Credential> certificate_in(const std::string& path) {
  http::Credentials found;
  if (path.ends_with(".crt")) {
    http::add_certificate(found, "certificate", path, http::read_pem_file(path).value_or(""));
  } else if (const auto config = kube::load_kubeconfig(path)) {
    http::add_certificate(found, "client-certificate", path, config->tls.certificate_pem);
  }
  return found.empty() ? std::nullopt : std::optional(found.front());
}

bool is_due(const std::string& path, Renewal which) {
  const std::optional<http::Credential> certificate = certificate_in(path);
  return which == Renewal::kAll || !certificate || certificate->is_past_half_life(WallClock::now());
}

Result<> renew_own_login(Host& host, const Kubeadm& kubeadm, const OwnLogin& login, bool due) {
  // Writing the same text again only sees to the file's group.
  if (!due) {
    return read_file(login.path).and_then([&](const std::string& text) {
      return host.write(login.path, text, login.group);
    });
  }
  return host.change(
      fmt::format("have kubeadm make a login for {} in {}", login.user, login.path), [&] {
        return kubeadm.ask(fmt::format("kubeconfig user --client-name={}", login.user))
            .and_then(
                [&](const std::string& text) { return host.write(login.path, text, login.group); });
      });
}

}  // namespace

Result<> check_shared_keys() {
  for (const std::string authority : {"ca", "front-proxy-ca", "etcd/ca"}) {
    const std::string certificate = pki_file(authority + ".crt");
    const auto whole =
        http::check_certificate_files({"", certificate, pki_file(authority + ".key")});
    if (!whole) return fail("{} or its key is missing or damaged", certificate);
  }
  for (const std::string& path : {pki_file("sa.key"), pki_file("sa.pub")}) {
    if (read_file(path).value_or("").find("-----END ") == std::string::npos)
      return fail("{} is missing or damaged", path);
  }
  return {};
}

// kubeadm keeps each file that exists, and fails if that does not fit the settings.
Result<> make_certificates(Host& host, const Kubeadm& kubeadm) {
  if (const auto made = kubeadm.run("init phase certs all"); !made) {
    return fail(
        "{}; if you have changed the API server's names, move {} away, and it is made again",
        made.error().message, pki_file("apiserver.crt"));
  }
  for (const char* user : {"admin", "super-admin", "controller-manager"}) {
    const std::string path = fmt::format("{}/{}.conf", kKubernetesDirectory, user);
    if (certificate_in(path)) continue;
    // What an interrupted kubeadm leaves would stop the next one.
    if (read_file(path) == "" && !host.is_dry_run()) std::ignore = remove_tree(path);
    if (auto made = kubeadm.run(fmt::format("init phase kubeconfig {}", user)); !made) return made;
  }
  host.flush(kKubernetesDirectory);
  return {};
}

Result<> renew_certificates(Host& host, const Kubeadm& kubeadm, Renewal which,
                            const std::string& server) {
  for (const KubeadmCertificate& each : kKubeadmCertificates) {
    // kubeadm advises to keep super-admin.conf elsewhere.
    if (!path_exists(each.path()) || !is_due(each.path(), which)) continue;
    if (auto renewed = kubeadm.run(fmt::format("certs renew {}", each.name)); !renewed)
      return renewed;
    host.flush(kKubernetesDirectory);
  }
  for (const OwnLogin& login : kOwnLogins) {
    const bool moved =
        !server.empty() && kube::load_kubeconfig(login.path).map(&kube::Config::server) != server;
    auto renewed = renew_own_login(host, kubeadm, login, moved || is_due(login.path, which));
    if (!renewed) return renewed;
  }
  return {};
}

WallTime certificates_changed_at(std::string_view pod) {
  WallTime latest;
  for (const KubeadmCertificate& each : kKubeadmCertificates) {
    struct stat status {};
    if (each.pod != pod || stat(each.path().c_str(), &status) != 0) continue;
    latest =
        std::max(latest, from_unix_time(status.st_mtim.tv_sec) + Duration(status.st_mtim.tv_nsec));
  }
  return latest;
}

http::Credentials read_certificates() {
  http::Credentials all;
  if (!path_exists(kRecordFile)) return all;
  const auto add = [&](const std::string& path) {
    if (const auto certificate = certificate_in(path)) all.push_back(*certificate);
  };
  for (const KubeadmCertificate& each : kKubeadmCertificates) add(each.path());
  for (const OwnLogin& login : kOwnLogins) add(login.path);
  return all;
}

}  // namespace minion::scheduler::init
