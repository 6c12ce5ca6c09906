#include "scheduler/init/certificates.h"

#include <sys/stat.h>

#include "common/base/paths.h"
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

std::string key_of(const std::string& certificate) {
  return certificate.substr(0, certificate.rfind('.')) + ".key";
}

bool is_whole(const std::string& path) {
  return path.ends_with(".crt")
             ? http::check_certificate_files({"", path, key_of(path)}).has_value()
             : certificate_in(path).has_value();
}

// A renewal also makes a new key.
bool is_due(const std::string& path, Renewal which) {
  const std::optional<http::Credential> certificate = certificate_in(path);
  return which == Renewal::kAll || !certificate || !is_whole(path) ||
         certificate->is_past_half_life(WallClock::now());
}

bool leads_elsewhere(const std::string& kubeconfig, const std::string& server) {
  return !server.empty() && kube::load_kubeconfig(kubeconfig).map(&kube::Config::server) != server;
}

// Only for what the authorities can make again.
Result<> discard(Host& host, const std::string& path, std::string_view because) {
  if (!path_exists(path) && !path_exists(key_of(path))) return {};
  return host.change(fmt::format("remove {}, {}", path, because), [&] {
    return remove_tree(key_of(path)).and_then([&] { return remove_tree(path); });
  });
}

Result<> renew_with_kubeadm(Host& host, const Kubeadm& kubeadm, Renewal which) {
  for (const KubeadmCertificate& each : kKubeadmCertificates) {
    if (!certificate_in(each.path()) || !is_due(each.path(), which)) continue;
    if (auto renewed = kubeadm.run(fmt::format("certs renew {}", each.name)); !renewed)
      return renewed;
    host.flush(kKubernetesDirectory);
  }
  return {};
}

// kubeadm makes what is missing. It stops at a file that is damaged, has expired, or does not fit
// the settings, so those are dealt with first.
Result<> make_with_kubeadm(Host& host, const Kubeadm& kubeadm, const std::string& server) {
  Result<> outcome;
  // The first run ended among these keys, so nothing has used them. After that, the checks before
  // this step refuse a host that lacks one.
  if (path_exists(pki_file("")) && !path_exists(kAdminKubeconfig) && !path_exists(kEtcdLog) &&
      !check_shared_keys()) {
    outcome = host.change("remove the keys that an interrupted run has begun",
                          [] { return remove_tree(clean_path(pki_file(""))); });
  }
  for (const KubeadmCertificate& each : kKubeadmCertificates) {
    if (outcome && !certificate_in(each.path()))
      outcome = discard(host, each.path(), "which is not whole");
    if (outcome && each.path().ends_with("admin.conf") && certificate_in(each.path()) &&
        leads_elsewhere(each.path(), server))
      outcome = discard(host, each.path(), "which is for another endpoint");
  }
  if (outcome) outcome = renew_with_kubeadm(host, kubeadm, Renewal::kPastHalfLife);
  if (outcome) outcome = kubeadm.run("init phase certs all");
  if (!outcome &&
      outcome.error().message.find("certificate apiserver is invalid") != std::string::npos) {
    outcome = discard(host, pki_file("apiserver.crt"), "which lacks a name").and_then([&] {
      return kubeadm.run("init phase certs all");
    });
  }
  for (const char* user : {"admin", "super-admin", "controller-manager"}) {
    if (outcome && !path_exists(fmt::format("{}/{}.conf", kKubernetesDirectory, user)))
      outcome = kubeadm.run(fmt::format("init phase kubeconfig {}", user));
  }
  host.flush(kKubernetesDirectory);
  return outcome;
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

// They come last, so that the scheduler's health shows it if renewal keeps failing.
Result<> renew_own_logins(Host& host, const Kubeadm& kubeadm, Renewal which,
                          const std::string& server) {
  for (const OwnLogin& login : kOwnLogins) {
    auto renewed = renew_own_login(
        host, kubeadm, login, leads_elsewhere(login.path, server) || is_due(login.path, which));
    if (!renewed) return renewed;
  }
  return {};
}

}  // namespace

Result<> check_shared_keys() {
  for (const std::string authority : {"ca", "front-proxy-ca", "etcd/ca"}) {
    const std::string certificate = pki_file(authority + ".crt");
    if (!is_whole(certificate)) return fail("{} or its key is missing or damaged", certificate);
  }
  for (const std::string& path : {pki_file("sa.key"), pki_file("sa.pub")}) {
    if (read_file(path).value_or("").find("-----END ") == std::string::npos)
      return fail("{} is missing or damaged", path);
  }
  return {};
}

Result<> check_own_certificates() {
  for (const KubeadmCertificate& each : kKubeadmCertificates) {
    // kubeadm advises to keep super-admin.conf elsewhere.
    if (is_whole(each.path()) || each.path().ends_with("super-admin.conf")) continue;
    return fail("{} or its key is missing or damaged; run `minion-scheduler init`", each.path());
  }
  return {};
}

Result<> make_certificates(Host& host, const Kubeadm& kubeadm, const std::string& server) {
  return make_with_kubeadm(host, kubeadm, server).and_then([&] {
    return renew_own_logins(host, kubeadm, Renewal::kPastHalfLife, server);
  });
}

Result<> renew_certificates(Host& host, const Kubeadm& kubeadm, Renewal which) {
  return renew_with_kubeadm(host, kubeadm, which)
      .and_then([&] { return host.is_dry_run() ? Result<>() : check_own_certificates(); })
      .and_then([&] { return renew_own_logins(host, kubeadm, which, ""); });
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
