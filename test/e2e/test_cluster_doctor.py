"""`minion-scheduler doctor`. Each test breaks one thing in a healthy cluster, and mends it again.

The first tests run before there is a scheduler, and the rest beside one.
"""

import base64
import json
import re

import pytest

from cluster import REPOSITORY, Cluster, binary, wait_for
from cluster.control_plane import API_SERVER
from cluster.dns import DNS_ADDRESS, dns_flags, start_dns
from cluster_doctor import ISSUING, Doctor, created, master_that_answers, restarted, second_master
from scheduling import pod_spec

pytestmark = pytest.mark.mesos_ssl

CHECKS = ["master", "agents", "api-server", "rbac", "credentials", "signer", "ranges", "daemonsets",
          "gateways", "dns", "fetch", "scheduler", "host"]


@pytest.fixture(scope="module")
def cluster(cluster_host):
    with Cluster() as cluster:
        cluster.start_infrastructure(agents=2, agent_flags=cluster.token_flags(),
                                     kubeconfigs=False, pod_cidrs=False)
        cluster.control_plane.allow_issuing()
        cluster.control_plane.controller_manager.restart("--secure-port=10257",
                                                         "--bind-address=127.0.0.1")
        start_dns(cluster)
        yield cluster


@pytest.fixture
def doctor(cluster):
    doctor = Doctor(cluster)
    wait_for("a healthy cluster", doctor.errors, until=lambda errors: not errors)
    return doctor


@pytest.fixture
def admin(cluster):
    return cluster.control_plane.admin.in_namespace("kube-system")


def test_a_healthy_cluster_passes_and_is_not_changed(cluster, doctor):
    def writes():
        """Of all that the API server has been sent, apart from the reviews that it only answers."""
        metrics = cluster.control_plane.admin.request("GET", "/metrics").text
        return [line for line in metrics.splitlines() if line.startswith("apiserver_request_total")
                and "reviews" not in line and not re.search('verb="(GET|LIST|WATCH)"', line)
                and not re.search('resource="(leases|endpoints|endpointslices)"', line)]

    def run_without_writes():
        """The API server writes a little by itself, but not during every run."""
        before = writes()
        result = doctor.run()
        assert writes() == before
        return result

    wait_for("the controller manager to lead", doctor.findings, until=lambda findings: {
        "check": "signer", "result": "ok",
        "message": "kube-controller-manager signs certificates"} in findings)
    manager = cluster.control_plane.controller_manager
    manager.stop()  # It writes too.
    try:
        result = wait_for("a run during which nothing is written", run_without_writes)
    finally:
        manager.start()
    assert result.returncode == 0 and not cluster.master.frameworks()
    assert list(dict.fromkeys(re.findall(r"^\w+ +(\S+)", result.stdout, re.M))) == CHECKS
    assert "ok       agents       2 agents (agent-1, agent-2): " in result.stdout


def test_a_master_that_does_not_answer(cluster, doctor):
    doctor.finds("master", "cannot reach the Mesos master at 10.77.0.1:5", "--mesos-master",
                 "--mesos-master=10.77.0.1:5")
    assert not doctor.errors(f"--mesos-master=10.77.0.1:5,{cluster.master.address}")


def test_an_old_master(cluster, doctor):
    with master_that_answers(cluster, "GET_VERSION",
                             lambda body: body["version_info"].update(version="1.9.0")) as master:
        doctor.finds("master", "runs Mesos 1.9.0", "1.10 or later", master)


@pytest.mark.parametrize("flag, own_flags, message, remedy", [
    ("--roles=spark", ["--mesos-framework-roles=k8s,*"], "--roles lacks k8s", "--roles=spark,k8s"),
    ("--root_submissions=false", [], "as root", "--root_submissions=true"),
])
def test_a_master_that_would_refuse_us(cluster, doctor, flag, own_flags, message, remedy):
    with second_master(cluster, flag) as master:
        doctor.finds("master", message, remedy, master, *own_flags, besides=["agents"])


def test_a_master_that_refuses_the_login(cluster, doctor, tmp_path):
    (tmp_path / "logins").write_text('{"credentials": [{"principal": "k8s", "secret": "sesame"}]}')
    (tmp_path / "secret").write_text("sesame")
    with second_master(cluster, f"--credentials={tmp_path}/logins",
                       "--authenticate_http_frameworks=true",
                       "--http_framework_authenticators=basic") as master:
        doctor.finds("master", "answered 401", "--mesos-authentication-secret-file", master,
                     besides=["agents"])
        assert [each["check"] for each in doctor.errors(
            master, "--mesos-authentication-principal=k8s",
            f"--mesos-authentication-secret-file={tmp_path}/secret")] == ["agents"]


def test_acls_that_deny_running_tasks(cluster, doctor):
    acls = "run_tasks {\n  principals {\n    type: ANY\n  }\n  users {\n    type: NONE\n  }\n}\n"
    with master_that_answers(cluster, "GET_FLAGS", lambda body: body["flags"].append(
            {"name": "acls", "value": acls})) as master:
        doctor.finds("master", 'deny run_tasks for "root"', '"users":{"values":["root"]}', master)


@pytest.mark.real_mesos
@pytest.mark.parametrize("principal, role, allowed", [
    ("k8s", "team/a", True), ("k8s", "team", False), ("other", "team/a", False),
    ("ö'\"", "team", True), ("", "open", True), ("", "team/a", False)])
def test_acls_are_judged_as_the_master_judges_them(cluster, doctor, principal, role, allowed):
    acls = {"register_frameworks": [
        {"principals": {"values": ["k8s"]}, "roles": {"values": ["team/%"]}},
        {"principals": {"values": ["x", "ö'\""]}, "roles": {"type": "ANY"}},
        {"principals": {"type": "ANY"}, "roles": {"values": ["open"]}},
        {"principals": {"type": "ANY"}, "roles": {"type": "NONE"}}]}
    framework = {"user": "root", "name": "trial", "roles": [role],
                 "capabilities": [{"type": "MULTI_ROLE"}], **({"principal": principal} if principal
                                                              else {})}
    with second_master(cluster, f"--acls={json.dumps(acls, ensure_ascii=False)}") as master:
        errors = doctor.errors(master, f"--mesos-authentication-principal={principal}",
                               f"--mesos-framework-roles={role}",
                               f"--mesos-default-pod-roles={role}")
        answer = cluster.hub.run(
            "curl", "--silent", "--no-buffer", "--max-time", "2", "--json", json.dumps(
                {"type": "SUBSCRIBE", "subscribe": {"framework_info": framework}}),
            "http://10.77.0.1:5060/api/v1/scheduler", check=False).stdout
    assert ("SUBSCRIBED" if allowed else "Not authorized") in answer
    assert ("master" not in [each["check"] for each in errors]) == allowed


def test_agents_with_the_same_wrong_flags_are_counted_together(cluster, doctor):
    one, two = cluster.agents["agent-1"], cluster.agents["agent-2"]
    wrong = "--isolation=cgroups/cpu,posix/mem,filesystem/linux"
    with restarted(one, wrong), restarted(two, wrong):
        error = doctor.finds("agents", "lacks the isolator cgroups/mem",
                             "with --isolation=cgroups/cpu,filesystem/linux,cgroups/mem",
                             agents=["agent-1", "agent-2"])
        assert (f"error    agents       2 agents (agent-1, agent-2): {error['message']}\n"
                f"{' ' * 22}Remedy: {error['remedy']}\n") in doctor.run().stdout
        one.restart(error["remedy"].split()[-1])
        doctor.finds("agents", "lacks the isolator", "", agents=["agent-2"])


def test_an_agent_that_does_not_authenticate_executors(cluster, doctor):
    with restarted(cluster.agents["agent-2"], "--authenticate_http_executors=false"):
        doctor.finds("agents", "lets any caller speak as an executor",
                     "--authenticate_http_executors", agents=["agent-2"])
        assert not doctor.errors("--insecure-trust-unauthenticated-executors")


def test_minions_without_a_login(doctor):
    doctor.finds("agents", "no login for the API server", ISSUING, f"{ISSUING}=false",
                 agents=["agent-1", "agent-2"])
    assert not doctor.errors(f"{ISSUING}=false", "--minion-kubeconfig=/etc/minion/kubeconfig")


def test_no_agent_for_us(cluster, doctor):
    doctor.finds("agents", "no agent that the scheduler may use", "--agent-selector",
                 "--agent-selector=rack=none")

    def reserve_all(body):
        for resource in (each for agent in body["agents"] for each in agent["total_resources"]):
            resource.update(role="spark", reservations=[{"type": "STATIC", "role": "spark"}])

    with master_that_answers(cluster, "GET_AGENTS", reserve_all) as master:
        doctor.finds("agents", "no agent has CPU and memory in the roles *",
                     "--mesos-framework-roles", master)


def test_agents_that_share_a_name(cluster, doctor):
    def rename(body):
        for agent in body["agents"]:
            agent["agent_info"]["hostname"] = "Twin" if "0.11:" in agent["pid"] else "twin"

    with master_that_answers(cluster, "GET_AGENTS", rename) as master:
        doctor.finds("agents", "share a Node's name", "--hostname", master,
                     agents=["Twin at 10.77.0.11", "twin at 10.77.0.12"])


def test_a_thousand_agents_that_do_not_answer_are_one_finding(cluster, doctor):
    names = [f"mute-{number:03}" for number in range(1000)]

    def add_agents(body):
        model = body["agents"][0]
        body["agents"] += [
            model | {"pid": f"slave(1)@127.0.{number // 250}.{number % 250 + 1}:5051",
                     "agent_info": model["agent_info"] | {"hostname": name}}
            for number, name in enumerate(names)]

    with master_that_answers(cluster, "GET_AGENTS", add_agents) as master:
        doctor.finds("agents", "its port 5051 cannot be used", "reach that port", master,
                     agents=names)
        assert "1000 agents (mute-000, " in (shown := doctor.run(master).stdout)
        assert "mute-004 and 995 more): " in shown


def test_an_api_server_that_cannot_be_used(cluster, doctor, tmp_path):
    identity = cluster.credentials.authority.issue("minion-scheduler")
    closed = identity.write_kubeconfig(tmp_path / "closed", "https://10.77.0.1:6444")
    doctor.finds("api-server", "cannot reach the API server", "check that it runs",
                 f"--kubeconfig={closed}")
    doctor.finds("api-server", "cannot use the kubeconfig", "mend it", "--kubeconfig=/no/such/file")
    identity.write_kubeconfig(tmp_path / "local", "https://127.0.0.1:6443")
    local = f"--kubeconfig={tmp_path}/local"
    doctor.finds("api-server", "that is a loopback address", "--minion-api-server", local)
    assert not doctor.errors(local, f"--minion-api-server={API_SERVER}")


@pytest.mark.full
def test_an_etcd_that_is_down(cluster, doctor):
    cluster.control_plane.etcd.kill()
    try:
        doctor.finds("api-server", "cannot read its data", "check that etcd runs")
    finally:
        cluster.control_plane.etcd.start()


def test_a_controller_manager_that_has_stopped(doctor, admin):
    with created(admin, {"apiVersion": "coordination.k8s.io/v1", "kind": "Lease",
                         "metadata": {"name": "kube-controller-manager"},
                         "spec": {"renewTime": "2020-01-01T00:00:00.000000Z"}}):
        doctor.finds("api-server", "no kube-controller-manager has led since 2020", "start one")


def test_a_kube_scheduler_that_places_the_same_pods(doctor, admin):
    with created(admin, {"apiVersion": "coordination.k8s.io/v1", "kind": "Lease",
                         "metadata": {"name": "kube-scheduler"},
                         "spec": {"holderIdentity": "stock",
                                  "renewTime": "2199-01-01T00:00:00.000000Z"}}):
        doctor.finds("api-server", "a kube-scheduler (stock)", "another --scheduler-name")


@pytest.mark.parametrize("binding, message, file", [
    ("minion-proxy", "system:nodes may not list endpointslices, watch endpointslices", "rbac.yaml"),
    ("minion-gateway", "minion-gateway may not list nodes", "rbac.yaml"),
    ("minion-scheduler", "minion-scheduler may not get nodes", "rbac.yaml"),
    ("minion-certificates", "may not create certificatesigningrequests", "rbac-certificates.yaml"),
])
def test_a_missing_role(cluster, doctor, admin, binding, message, file):
    admin.delete("clusterrolebindings", binding)
    as_admin = f"--kubeconfig={cluster.credentials.kubeconfig('admin', ['system:masters'])}"
    doctor.finds("rbac", message, file, as_admin)
    doctor.follow(doctor.finds("rbac", message, file))


def test_roles_for_another_scheduler_name(doctor):
    doctor.finds("rbac", "get configmaps minion.mesos in kube-system",
                 "sed s/default-scheduler/mesos/", "--scheduler-name=mesos")


@pytest.mark.full
def test_an_api_server_without_the_node_authorizer(cluster, doctor):
    with restarted(cluster.control_plane.api_server, "--authorization-mode=RBAC"):
        doctor.finds("rbac", "none of a kubelet's rights", "--authorization-mode=Node,RBAC")


def test_a_login_near_its_end(cluster, doctor, tmp_path):
    identity = cluster.credentials.authority.issue_aged("minion-scheduler", days_left=20)
    kubeconfig = identity.write_kubeconfig(tmp_path / "old", API_SERVER)
    doctor.finds("credentials", f"the client certificate in {kubeconfig} expires at", "renew it",
                 f"--kubeconfig={kubeconfig}")


def test_a_controller_manager_that_does_not_sign(cluster, doctor):
    manager = cluster.control_plane.controller_manager
    with restarted(manager, "--cluster-signing-cert-file=", "--cluster-signing-key-file="):
        doctor.finds("signer", "signs no certificates", "--cluster-signing-cert-file")
    with restarted(manager, "--secure-port=0"):
        doctor.warns("signer", "no leading controller manager answers")


@pytest.mark.full
def test_a_request_that_nothing_has_signed(cluster, doctor, admin, tmp_path):
    request = cluster.hub.run("openssl", "req", "-newkey", "ed25519", "-nodes", "-keyout",
                              tmp_path / "key", "-subj", "/O=system:nodes/CN=system:node:a").stdout
    with restarted(cluster.control_plane.controller_manager, "--secure-port=0",
                   "--cluster-signing-cert-file=", "--cluster-signing-key-file="), created(admin, {
            "apiVersion": "certificates.k8s.io/v1", "kind": "CertificateSigningRequest",
            "metadata": {"name": "waiting"},
            "spec": {"signerName": "kubernetes.io/kube-apiserver-client-kubelet",
                     "usages": ["digital signature", "client auth"],
                     "request": base64.b64encode(request.encode()).decode()}}):
        admin.kubectl("certificate", "approve", "waiting")
        doctor.finds("signer", "nothing has signed the CertificateSigningRequest waiting",
                     "--cluster-signing-cert-file")


def test_ranges_that_collide(cluster, doctor, admin):
    doctor.finds("ranges", "overlaps the Services' range 10.96.0.0/16", "--cluster-cidr",
                 "--cluster-cidr=10.96.0.0/12")
    doctor.finds("ranges", "lies in the pods' range 10.77.0.0/16", "--cluster-cidr",
                 "--cluster-cidr=10.77.0.0/16", agents=["agent-1", "agent-2"])
    doctor.finds("ranges", "holds 10.77.0.1, the address of the API server", "--cluster-cidr",
                 "--cluster-cidr=10.77.0.0/16")
    cluster.hub.run("ip", "address", "add", "10.230.0.1/24", "dev", "br0")
    doctor.finds("ranges", "overlaps this host's network 10.230.0.0/24", "--cluster-cidr")
    assert not doctor.errors("--pod-network=bridge")
    cluster.hub.run("ip", "address", "del", "10.230.0.1/24", "dev", "br0")
    with created(admin, {"apiVersion": "v1", "kind": "Node", "spec": {"podCIDR": "10.96.5.0/24"},
                         "metadata": {"name": "agent-1", "annotations": {
                             "k8s.mesosphere.io/scheduler": "default-scheduler"}}}):
        doctor.finds("ranges", "the podCIDR 10.96.5.0/24 of the Node agent-1 overlaps",
                     "kube-controller-manager")


def daemon_set(name, container=None, **spec):
    labels = {"app": name}
    return {"apiVersion": "apps/v1", "kind": "DaemonSet", "metadata": {"name": name}, "spec": {
        "selector": {"matchLabels": labels},
        "template": {"metadata": {"labels": labels}, "spec": pod_spec(
            container, nodeSelector={"kubernetes.io/os": "linux"}, hostNetwork=True, **spec)}}}


def test_a_kube_proxy_on_the_agents(doctor, admin):
    with created(admin, daemon_set("proxy", {"image": "registry.k8s.io/kube-proxy:v1.34.3"})):
        doctor.follow(doctor.finds("daemonsets", "kube-system/proxy would run kube-proxy",
                                   "a gateway", agents=["agent-1", "agent-2"]))
        assert not doctor.errors()


def test_a_cni_plugin_on_the_agents(doctor, admin):
    volumes = [{"name": "cni", "hostPath": {"path": "/etc/cni/net.d"}}]
    flannel = daemon_set("flannel", volumes=volumes)
    with created(admin, flannel), created(admin, daemon_set("other")):
        error = doctor.finds("daemonsets", "kube-system/flannel would set up a CNI network",
                             "--pod-network=cni", agents=["agent-1", "agent-2"])
        assert not doctor.errors("--pod-network=cni")
        doctor.follow(error)
        assert not doctor.errors()


def test_a_gateway_on_an_agent(cluster, doctor, admin):
    gateway = cluster.nodes[0].start(
        "gateway", binary("minion"), "gateway",
        f"--kubeconfig={cluster.credentials.kubeconfig('minion-gateway')}")
    try:
        doctor.finds("gateways", "the gateway agent-1 is on an agent", "delete lease gateway-1")
    finally:
        gateway.stop()
        admin.in_namespace("minion-network").delete("leases")


@pytest.mark.parametrize("flag, message, remedy", [
    ("--cluster-dns=", "there is no --cluster-dns", f"--cluster-dns={DNS_ADDRESS}"),
    ("--cluster-dns=10.96.0.53", "no Service has the address", f"--cluster-dns={DNS_ADDRESS}"),
    ("--cluster-dns=10.96.0.1", "lacks the UDP port 53", f"--cluster-dns={DNS_ADDRESS}"),
    ("--cluster-domain=k8s.example", "CoreDNS serves cluster.local",
     "--cluster-domain=cluster.local"),
])
def test_wrong_dns_settings(doctor, flag, message, remedy):
    doctor.finds("dns", message, remedy, flag)


@pytest.mark.parametrize("flag, message, remedy", [
    ("--address=127.0.0.1", "that is a loopback address", "--advertised-address"),
    ("--advertised-address=nowhere.invalid", "DNS does not know that name", "--advertised-address"),
    ("--minion-path=/no/such/minion", "/no/such/minion", "--minion-path"),
])
def test_a_minion_that_agents_could_not_fetch(doctor, flag, message, remedy):
    doctor.finds("fetch", message, remedy, flag)


@pytest.fixture(scope="module")
def scheduler(cluster):
    return cluster.start_scheduler(ISSUING, *dns_flags())


def test_a_running_cluster_passes_and_alerts_have_their_metrics(cluster, scheduler, doctor):
    wait_for("every check to pass", doctor.findings, until=lambda findings: [
        each["check"] for each in findings if each["result"] == "skipped"] == ["gateways", "host"])
    [node] = (node for node in cluster.nodes if node.docker.containers())
    metrics = (cluster.hub.http(f"{scheduler.url}/metrics").text + node.run(
        binary("minion"), "metrics", f"--runtime-dir={node.runtime_dir}").stdout)
    rules = (REPOSITORY / "packaging" / "alerts.yaml").read_text()
    selectors = set(re.findall(r"\bminion_\w+(?:\{.*?\})?", rules))
    assert len(selectors) > 10
    assert [each for each in selectors
            if not re.search(f"^{re.escape(each)}[ {{]", metrics, re.M)] == []


def test_dns_without_a_ready_pod(scheduler, doctor, admin):
    admin.patch("services", "kube-dns", {"spec": {"selector": {"k8s-app": "other"}}})
    try:
        doctor.finds("dns", "kube-system/kube-dns has no ready pod", "minion-scheduler why")
    finally:
        admin.patch("services", "kube-dns", {"spec": {"selector": {"k8s-app": "kube-dns"}}})


def test_a_problem_of_the_schedulers(cluster, scheduler, doctor, tmp_path):
    identity = cluster.credentials.authority.issue_aged("minion-scheduler", days_left=20)
    with restarted(scheduler,
                   f"--kubeconfig={identity.write_kubeconfig(tmp_path / 'old', API_SERVER)}"):
        doctor.finds("scheduler", f"the client certificate in {tmp_path}/old expires", "renew it")


def test_a_firewall_between_an_agent_and_the_scheduler(cluster, scheduler, doctor):
    node = cluster.add_node("walled")
    node.run("iptables", "-A", "OUTPUT", "-p", "tcp", "--dport", "10251", "-j", "REJECT")
    cluster.start_agent(node, *cluster.token_flags(), kubeconfig=False)
    with created(cluster.control_plane.admin, {
            "apiVersion": "v1", "kind": "Pod", "metadata": {"name": "walled"},
            "spec": pod_spec(nodeSelector={"kubernetes.io/hostname": "walled"})}):
        doctor.finds("fetch", f"could not fetch the minion from {scheduler.url}",
                     "let the agent reach that port", agents=["walled"])
        # This agent also has no Docker, which shows once a minion gets there.
        node.run("iptables", "-F", "OUTPUT")
        doctor.finds("scheduler", "Docker", "", agents=["walled"])
    cluster.agents["walled"].stop()


@pytest.mark.full
def test_a_scheduler_that_has_stopped(cluster, scheduler):
    scheduler.stop()
    doctor = Doctor(cluster)
    doctor.finds("fetch", "the scheduler does not answer at", "open that port")
    doctor.finds("scheduler", "no scheduler has led since", "start one")
