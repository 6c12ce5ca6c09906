"""The life of a control plane that `init` has made with the real kubeadm, from start to removal.

The tests share one, and the last removes it.
"""

import json
import re
import stat
from pathlib import Path

import pytest

from cluster import Cluster, wait_for
from cluster.kubeadm_images import ETCD_SETTING, ETCD_TAG, coredns_image
from cluster.tools import VERSION, find_helm
from manual import commands_in

from .control_host import CLUSTER_FILE, SETTINGS, ControlHost, start_mesos

pytestmark = pytest.mark.mesos_ssl

REPOSITORY = "registry.example/k8s"
CHART = Path(__file__).parents[1] / "chart"
# A controller manager exits if it misses a renewal of its Lease, and the tests count restarts.
WITHOUT_ELECTION = "controllerManager: {extraArgs: [{name: leader-elect, value: 'false'}]}\n"
SHARED_KEYS = {f"/etc/kubernetes/pki/{name}" for name in (
    "ca.crt", "ca.key", "sa.key", "sa.pub", "front-proxy-ca.crt", "front-proxy-ca.key",
    "etcd/ca.crt", "etcd/ca.key")}


def keys_of(host):
    return {path: digest for path, digest in host.files("/etc/kubernetes", "/etc/minion").items()
            if "/pki/" in path or path.endswith((".conf", ".kubeconfig"))}


def findings_on(host):
    shown = host.run("minion-scheduler", "doctor", "--json", check=False).stdout
    return json.loads(shown)["findings"]


@pytest.fixture(scope="module")
def host(cluster_host):
    """`init` is killed twice and fails twice before it gets through."""
    with Cluster() as cluster:
        host = ControlHost(cluster)
        master = start_mesos(cluster, REPOSITORY)
        host.load_images(REPOSITORY)
        # An image with the name that kubeadm gives, whose older etcd refuses kubeadm's flags.
        [named] = (name for name in host.run("kubeadm", "config", "images", "list",
                                             f"--kubernetes-version={VERSION}",
                                             f"--image-repository={REPOSITORY}").stdout.split()
                   if "/etcd:" in name)
        host.run("docker", "tag", f"{REPOSITORY}/etcd:{ETCD_TAG}", named)

        host.kill_init_at("phase certs all", master, f"--image-repository={REPOSITORY}",
                          "--minion-arg=--max-log-size=20Mi")
        # As if kubeadm had been killed too, between a key and its certificate.
        host.run("sh", "-c", "mkdir -p /etc/kubernetes/pki; cd /etc/kubernetes/pki; touch ca.key; "
                 "rm -f ca.crt")
        host.failure = host.init(check=False)
        logs = re.search("`(docker logs .*?)`", host.failure.stderr)
        host.failures_log = host.run(*logs[1].split()).stderr if logs else ""
        host.first_keys = keys_of(host)
        host.append(CLUSTER_FILE, ETCD_SETTING + WITHOUT_ELECTION)
        host.kill_init_at("wait for kube-apiserver")
        cluster.agents["agent-1"].restart("--authenticate_http_executors=false")
        host.without_agents = host.init(check=False)
        cluster.agents["agent-1"].restart("--authenticate_http_executors=true")
        host.success = host.init()
        host.pod = host.start_pod("first")
        yield host


def test_failures_name_their_cause_and_cost_no_key(host):
    assert host.failure.returncode == 1 and "etcd has exited" in host.failure.stderr
    assert "flag provided but not defined" in host.failures_log
    assert host.without_agents.returncode == 1
    assert "no agent can run a pod" in host.without_agents.stderr
    assert "start it with --authenticate_http_executors" in host.without_agents.stdout
    assert keys_of(host) == host.first_keys and SHARED_KEYS < host.first_keys.keys()


def test_it_ends_with_a_healthy_cluster_and_says_how_to_use_it(host):
    assert "\nThe cluster is up" in host.success.stdout
    assert host.success.stdout.endswith("    export KUBECONFIG=/etc/kubernetes/admin.conf\n"
                                        "    kubectl get nodes\n")
    assert [node["metadata"]["name"] for node in host.get("nodes")["items"]] == ["agent-1"]
    assert "first.default.pod" in [task["name"] for task in host.cluster.master.tasks()]
    assert host.containers().keys() == {"etcd", "kube-apiserver", "kube-controller-manager"}
    assert host.enabled_units() == {"minion-control-plane.service", "minion-scheduler.service",
                                    "minion-gateway.service", "minion-renew.timer"}
    wait_for("every check to pass", lambda: findings_on(host),
             until=lambda findings: {each["result"] for each in findings} == {"ok"})


def test_the_api_server_reaches_pods_through_the_gateway(host):
    [dns, _] = host.get("pods", "--namespace=kube-system")["items"]
    path = f"/api/v1/namespaces/kube-system/pods/{dns['metadata']['name']}:8080/proxy/health"
    wait_for("CoreDNS to answer", lambda: host.kubectl("get", "--raw", path, check=False) == "OK")


@pytest.mark.full
def test_a_chart_installs_and_passes_its_own_tests(host):
    host.run(find_helm(), "install", "web", CHART, "--wait", "--create-namespace",
             "--namespace=web")
    assert "Succeeded" in host.run(find_helm(), "test", "web", "--namespace=web").stdout


def test_flags_are_kept_and_secrets_are_not_open_to_all(host):
    text = host.path(SETTINGS).read_text()
    assert 'minion-arg: "--max-log-size=20Mi"\n' in text and "# For a master that speaks" in text
    for path in (*keys_of(host), SETTINGS):
        if not path.endswith(".crt"):
            assert not host.path(path).stat().st_mode & stat.S_IRWXO, path


def test_another_run_changes_nothing_but_what_is_missing(host):
    host.append("/etc/kubernetes/manifests/etcd.yaml", "# An operator's edit.\n")
    host.kubectl("--namespace=kube-system", "scale", "deployment/coredns", "--replicas=1")
    host.kubectl("delete", "clusterrolebinding", "minion-gateway")
    before, containers = host.files("/etc/kubernetes", "/etc/minion"), host.containers()
    host.init()
    assert host.files("/etc/kubernetes", "/etc/minion") == before
    assert host.containers() == containers
    assert host.get("--namespace=kube-system", "deployment", "coredns")["spec"]["replicas"] == 1
    assert host.get("clusterrolebinding", "minion-gateway")
    host.assert_undisturbed(host.pod)


@pytest.mark.parametrize("path, complaint", [
    ("/etc/kubernetes/pki/ca.crt", "pki/ca.crt or its key is missing or damaged"),
    ("/etc/kubernetes/pki/etcd/ca.key", "etcd/ca.crt or its key is missing or damaged"),
    ("/etc/kubernetes/pki/sa.key", "sa.key is missing or damaged"),
    ("/var/lib/etcd", "although this cluster has run"),
])
def test_a_lost_key_or_lost_data_is_not_replaced(host, path, complaint):
    host.run("mv", path, f"{path}.away")
    try:
        result = host.init(check=False)
        assert result.returncode == 1 and complaint in result.stderr
        assert not host.path(path).exists()
    finally:
        host.run("mv", f"{path}.away", path)


@pytest.mark.parametrize("old, new, complaint", [
    ("10.96.0.0/12", "10.112.0.0/12", "a cluster cannot change its serviceSubnet"),
    (f"v{VERSION}", "v1.36.0", "go up one minor version at a time"),
    (f"v{VERSION}", "v1.33.0", "go up one minor version at a time"),
])
def test_a_harmful_change_is_refused(host, old, new, complaint):
    file = host.path(CLUSTER_FILE)
    text = file.read_text()
    file.write_text(text.replace(old, new))
    try:
        result = host.init(check=False)
        assert result.returncode == 1 and complaint in result.stderr
    finally:
        file.write_text(text)


@pytest.mark.parametrize("flag, complaint", [
    ("--scheduler-name=mesos", 'this cluster\'s --scheduler-name is "default-scheduler"'),
    ("--mesos-authentication-principal=k8s", "a framework cannot change that"),
    ("--cluster-cidr=10.96.0.0/16", "address ranges collide"),
])
def test_a_harmful_flag_is_refused(host, flag, complaint):
    before = host.files("/etc/minion")
    result = host.init(flag, check=False)
    assert result.returncode == 1 and complaint in result.stderr
    assert host.files("/etc/minion") == before


def doctors_errors(host):
    return [each["message"] for each in findings_on(host)
            if (each["check"], each["result"]) == ("host", "error")]


@pytest.mark.parametrize("unit", ["minion-gateway", "minion-renew.timer", "minion-control-plane"])
def test_doctor_finds_a_unit_that_has_stopped(host, unit):
    host.run("systemctl", "disable", "--now", unit)
    try:
        assert doctors_errors(host) == [f"{unit} is not active"]
    finally:
        host.run("systemctl", "enable", "--now", unit)


def test_renew_stops_no_pod_that_nothing_would_start(host):
    containers = host.containers()
    host.run("systemctl", "stop", "minion-control-plane")
    host.path("/etc/kubernetes/pki/etcd/peer.key").unlink()
    assert doctors_errors(host)[0].startswith("/etc/kubernetes/pki/etcd/peer.crt or its key is ")
    result = host.run("minion-scheduler", "renew", check=False)
    assert result.returncode == 1 and "systemctl start minion-control-plane" in result.stderr
    assert host.containers() == containers
    host.run("systemctl", "start", "minion-control-plane")
    host.run("minion-scheduler", "renew")
    assert host.containers()["etcd"] != containers["etcd"] and not doctors_errors(host)


def test_certificates_are_renewed_when_they_are_due(host):
    def served_certificate():
        return host.run("sh", "-c", f"openssl s_client -connect {host.address}:6443 </dev/null"
                                    " | openssl x509").stdout

    before, containers = keys_of(host), host.containers()
    host.run("minion-scheduler", "renew")
    assert (keys_of(host), host.containers()) == (before, containers)

    # kubeadm dates a certificate five minutes back, so these are born past half of their life.
    short = host.path("/run/short.yaml")
    short.write_text(host.path(CLUSTER_FILE).read_text() + "certificateValidityPeriod: 4m\n")
    host.run("kubeadm", "certs", "renew", "apiserver", "--config=/run/short.yaml")
    host.run("kubeadm", "certs", "renew", "controller-manager.conf", "--config=/run/short.yaml")
    host.run("sh", "-c", "kubeadm kubeconfig user --client-name=minion-scheduler --config="
             "/run/short.yaml --validity-period=4m >/run/login; cat /run/login"
             " >/etc/minion/scheduler.kubeconfig")
    aged = keys_of(host)
    assert "would run kubeadm certs renew apiserver " in host.run(
        "minion-scheduler", "renew", "--dry-run").stdout
    assert keys_of(host) == aged

    assert "in 364 days" in host.run("minion-scheduler", "renew").stdout
    assert {path for path, digest in keys_of(host).items() if digest != aged[path]} == {
        "/etc/kubernetes/pki/apiserver.crt", "/etc/kubernetes/pki/apiserver.key",
        "/etc/kubernetes/controller-manager.conf", "/etc/minion/scheduler.kubeconfig"}
    assert {name for name, found in host.containers().items() if found != containers[name]} == {
        "kube-apiserver", "kube-controller-manager"}
    assert served_certificate() == host.path("/etc/kubernetes/pki/apiserver.crt").read_text()
    host.run("setpriv", "--reuid=minion-scheduler", "--regid=minion-scheduler", "--clear-groups",
             "cat", "/etc/minion/scheduler.kubeconfig")
    host.assert_undisturbed(host.pod)


@pytest.mark.full
def test_every_certificate_but_the_authorities_can_be_renewed(host):
    before, containers = keys_of(host), host.containers()
    host.run("minion-scheduler", "renew", "--all")
    assert {path for path, digest in keys_of(host).items() if digest == before[path]} == SHARED_KEYS
    assert not set(host.containers().values()) & set(containers.values())
    host.start_pod("after-renewal")
    host.assert_undisturbed(host.pod)


@pytest.mark.full
def test_init_mends_expired_and_lost_certificates(host):
    host.path("/run/short.yaml").write_text(
        host.path(CLUSTER_FILE).read_text() + "certificateValidityPeriod: 1ns\n")
    for name in ("apiserver-kubelet-client", "admin.conf"):
        host.run("kubeadm", "certs", "renew", name, "--config=/run/short.yaml")
    host.path("/etc/kubernetes/pki/front-proxy-client.crt").unlink()
    host.path("/etc/kubernetes/super-admin.conf").write_text("")
    assert "\nerror " not in host.init().stdout
    host.assert_undisturbed(host.pod)


@pytest.mark.full
def test_a_wrong_setting_is_undone_by_putting_the_old_one_back(host):
    file = host.path(CLUSTER_FILE)
    right = file.read_text()
    for wrong, complaint, flags in (
            ("apiServer: {extraArgs: [{name: no-such-flag, value: x}]}", "unknown flag", []),
            ("controlPlaneEndpoint: 10.77.0.1:5", "10.77.0.1:5 to lead to", ["--timeout=30s"])):
        file.write_text(f"{right}{wrong}\n")
        result = host.init(*flags, check=False)
        assert result.returncode == 1 and complaint in result.stderr
        assert doctors_errors(host) == ["init has not finished on this host"] * (not flags)
        file.write_text(right)
        host.init()
        host.assert_undisturbed(host.pod)


@pytest.mark.full
def test_coredns_follows_the_image_that_kubeadm_names(host):
    def image():
        deployment = host.get("--namespace=kube-system", "deployment", "coredns")
        return deployment["spec"]["template"]["spec"]["containers"][0]["image"]

    host.kubectl("--namespace=kube-system", "set", "image", "deployment/coredns", "coredns=own:1")
    host.init()
    assert image() == "own:1"
    _, files = coredns_image()
    host.cluster.node("agent-1").docker.import_image(f"{REPOSITORY}/coredns:v1.12.9", files)
    host.append(CLUSTER_FILE, "dns: {imageTag: v1.12.9}\n")
    host.init()
    assert image() == f"{REPOSITORY}/coredns:v1.12.9"


@pytest.mark.full
def test_an_etcd_without_its_data_does_not_start_empty(host):
    """As after a reboot in which its disk was not mounted."""
    def restart_with(command):
        host.run("systemctl", "stop", "minion-control-plane")
        host.docker.remove_containers()
        host.run("sh", "-ec", f"cd /var/lib; {command}")
        host.run("systemctl", "start", "minion-control-plane")

    restart_with("mv etcd kept")
    wait_for("etcd to give up", lambda: [
        host.docker.logs(each["Id"]) for each in host.docker.containers(
            "io.kubernetes.container.name=etcd") if each["State"] == "exited"],
             until=lambda logs: any("cannot fetch cluster info" in log for log in logs))
    assert "although this cluster has run" in host.init(check=False).stderr
    restart_with("rm -r etcd; mv kept etcd")
    host.init()
    host.assert_undisturbed(host.pod)


@pytest.mark.full
def test_an_upgrade_as_the_manual_says(host):
    """The new version is only another name for the same programs."""
    containers, keys = host.containers(), keys_of(host)
    for name in ("kube-apiserver", "kube-controller-manager"):
        host.run("docker", "tag", f"{REPOSITORY}/{name}:v{VERSION}",
                 f"{REPOSITORY}/{name}:v1.34.99")
    host.follow("kubernetesVersion", VERSION="v1.34.99")
    assert host.containers()["etcd"] == containers["etcd"] and keys_of(host) == keys
    for name in ("kube-apiserver", "kube-controller-manager"):
        labels = host.docker.inspect(host.containers()[name])["Config"]["Labels"]
        assert labels["minion.image"].endswith(":v1.34.99")
    host.assert_undisturbed(host.pod)


@pytest.mark.full
def test_a_backup_brings_back_a_host_that_has_lost_everything(host):
    host.kubectl("create", "configmap", "before")
    host.follow("snapshot save", before=commands_in("control-plane.md", "etcdctl() {"))
    host.kubectl("create", "configmap", "after")
    host.follow("--one-file-system")
    assert not host.containers() and not keys_of(host)

    host.follow("snapshot restore")
    assert {each["metadata"]["name"] for each in host.get("configmaps")["items"]} == {
        "before", "kube-root-ca.crt"}
    host.assert_undisturbed(host.pod)
    host.start_pod("after-restore")


def test_the_removal_as_the_manual_says(host):
    host.follow("teardown")
    host.follow("--one-file-system")
    wait_for("the pods to end", host.cluster.node("agent-1").docker.containers,
             until=lambda left: not [each for each in left if each["State"] == "running"])
    assert not host.cluster.master.frameworks() and not host.enabled_units()
    assert not host.docker.containers()
    assert host.files("/etc/kubernetes", "/etc/minion", "/var/lib/etcd").keys() == {SETTINGS}
    assert host.init(f"--mesos-master={host.cluster.master.address}", "--dry-run").stdout
