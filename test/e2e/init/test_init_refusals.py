"""What `init` refuses before it changes anything, and its dry run."""

import pytest

from cluster import Cluster

from .control_host import CLUSTER_FILE, ControlHost, start_mesos

pytestmark = pytest.mark.mesos_ssl


@pytest.fixture(scope="module")
def new_host(cluster_host):
    with Cluster() as cluster:
        host = ControlHost(cluster)
        host.master_flag = start_mesos(cluster)
        yield host


@pytest.fixture
def host(new_host):
    """Files that a test puts on the host are removed after it."""
    before = new_host.files()
    yield new_host
    for path in new_host.files().keys() - before.keys():
        new_host.path(path).unlink()
    new_host.run("rm", "-rf", "/etc/kubernetes", "/var/lib/etcd")


def refusal(host, *flags, code=1, **variables):
    before = host.files()
    result = host.run("minion-scheduler", "init", host.master_flag, *flags, check=False,
                      **variables)
    assert result.returncode == code, result.stdout + result.stderr
    assert host.files() == before
    return result.stdout + result.stderr


def test_a_dry_run_shows_every_step_and_changes_nothing(host):
    shown = refusal(host, "--dry-run", "--image-repository=registry.example/k8s", code=0)
    for step in ("would run docker pull -- registry.example/k8s/kube-apiserver:v1.34",
                 f"would write {CLUSTER_FILE}", "would run kubeadm init phase certs all",
                 "would run systemctl enable --now minion-control-plane",
                 "would run kubeadm init phase etcd local", "rbac-certificates.yaml",
                 "CoreDNS, of registry.example/k8s/coredns:v",
                 "would run systemctl restart minion-gateway"):
        assert step in shown
    assert not host.path("/etc/kubernetes").exists() and not host.docker.containers()


@pytest.mark.parametrize("flag, complaint", [
    ("--mesos-master=10.77.0.1:5", "cannot reach the Mesos master at 10.77.0.1:5"),
    ("--service-cidr=10.77.0.0/16", "its address lies in the Services' range 10.77.0.0/16"),
    ("--cluster-cidr=10.96.0.0/16", "the pods' range 10.96.0.0/16 overlaps the Services' range"),
    ("--service-cidr=10.78.0.0/16", "overlaps this host's network 10.78.1.0/24"),
    ("--service-cidr=everything", '"everything" of the flags is not an IPv4 range'),
    ("--address=10.77.0.200", "10.77.0.200 is not an address at which agents can reach this host"),
    ("--control-plane-endpoint=a b", "the flags: kubeadm failed"),
    ('--cluster-domain=x"\nkind: y', "is not a DNS name"),
    ("--minion-arg=--no-such-flag", "the agents would refuse their flags"),
    ("--image-repository=10.77.0.1:5/k8s", "name a registry that has it with --image-repository"),
    ("--join=10.77.0.1", "ca.crt or its key is missing or damaged; copy it"),
])
def test_a_wrong_flag(host, flag, complaint):
    assert complaint in refusal(host, flag)


@pytest.mark.parametrize("flag, complaint", [
    ("--kubeconfig=/etc/other", "its kubeconfig cannot be another"),
    ("--config=/dev/null", "reads only /etc/minion/scheduler.yaml"),
    ("--join=first", '"first" is not an IPv4 address'),
])
def test_a_misused_flag(host, flag, complaint):
    assert complaint in refusal(host, flag, code=2)


@pytest.mark.parametrize("path, complaint", [
    ("/etc/kubernetes/admin.conf", "belongs to a cluster that init did not make here"),
    ("/etc/kubernetes/manifests/etcd.yaml", "belongs to a cluster that init did not make here"),
    ("/var/lib/etcd/member/wal/0.wal", "belongs to a cluster that init did not make here"),
    ("/etc/minion/scheduler.kubeconfig", "belongs to a cluster that init did not make here"),
    ("/etc/kubernetes/pki/ca.key", "has the keys of another host or cluster"),
    ("/etc/kubernetes/minion-init.json", "minion-init.json is damaged"),
])
def test_what_another_cluster_has_left(host, path, complaint):
    host.path(path).parent.mkdir(parents=True, exist_ok=True)
    host.path(path).write_text("theirs")
    assert complaint in refusal(host)


@pytest.mark.parametrize("more, flags, complaint", [
    ("imageRepositry: typo\n", [], 'unknown field "imageRepositry"'),
    ("certificatesDir: /srv/pki\n", [], "which init does not support"),
    ("", ["--service-cidr=10.50.0.0/16"], f'serviceSubnet in {CLUSTER_FILE} is "10.96.0.0/12"'),
])
def test_a_wrong_cluster_file(host, more, flags, complaint):
    host.write_cluster_file(more)
    assert complaint in refusal(host, *flags)


def test_a_cluster_file_from_windows(host):
    host.write_cluster_file("imageRepository: registry.example\n")
    clean = refusal(host, "--dry-run", code=0)
    file = host.path(CLUSTER_FILE)
    file.write_bytes(file.read_text().replace("\n", "\r\n").encode("utf-16"))
    assert refusal(host, "--dry-run", code=0) == clean and "registry.example/etcd:3.5" in clean


def test_a_secret_that_the_service_could_not_read(host):
    secret = host.path("/etc/minion/secret")
    secret.write_text("open sesame")
    secret.chmod(0o600)
    assert "could not read /etc/minion/secret, its --mesos-authentication-secret-file" in refusal(
        host, "--mesos-authentication-principal=k8s",
        "--mesos-authentication-secret-file=/etc/minion/secret")


def test_a_port_in_use(host):
    with host.node.open_socket() as taken:
        taken.bind(("127.0.0.1", 2379))
        taken.listen()
        assert "the port 2379 is in use, and etcd needs it" in refusal(host)


def test_a_missing_kubeadm_or_docker(host):
    assert "install Docker, and start it" in refusal(host, DOCKER_HOST="unix:///run/none.sock")
    folder = host.path("/run/without-kubeadm")
    folder.mkdir()
    for name, real in (("systemctl", "/usr/local/bin"), ("minion-scheduler", "/usr/local/bin"),
                       *((each, "/usr/bin") for each in ("docker", "env", "nsenter", "sh"))):
        (folder / name).symlink_to(f"{real}/{name}")
    result = host.run("env", "PATH=/run/without-kubeadm", "minion-scheduler", "init", check=False)
    assert result.returncode == 1 and "put kubeadm 1.34 or later on root's PATH" in result.stderr


def test_a_second_run_at_the_same_time(host):
    result = host.run("flock", "/run/minion-init.lock", "minion-scheduler", "init", check=False)
    assert result.returncode == 1 and "or `renew` is running" in result.stderr


def test_renew_without_a_control_plane(host):
    result = host.run("minion-scheduler", "renew", check=False)
    assert result.returncode == 1 and "has not made a control plane on this host" in result.stderr
