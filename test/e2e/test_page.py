"""The scheduler's page, in Chromium. MINION_SCREENSHOT names a file for the manual's picture."""

import copy
import os
import re
from pathlib import Path

import pytest

from cluster import Cluster, wait_for
from cluster.browser import Browser
from cluster.upgrades import roll, write_program
from master_relay import master_relay
from pods import holding, wait_until_ready
from scheduling import (controller, create_pod, pod_spec, ready_nodes, scheduler_flags, task_id,
                        timed, token_with_role, wait_for_event, wait_for_refusal)

MARKUP = "<img src=x onerror=document.title=1><b>"


@pytest.fixture(scope="module")
def cluster(cluster_host):
    with Cluster() as cluster:
        cluster.start_infrastructure(agents=2, agent_flags=["--resources=cpus:4;mem:8192"])
        cluster.start_scheduler("--ha")
        yield cluster


@pytest.fixture(scope="module")
def browser(cluster):
    browser = Browser(cluster.hub)
    yield browser
    browser.close()


@pytest.fixture
def kube(cluster):
    client = cluster.control_plane.new_namespace("shop")
    yield client
    wait_for("the pods to go", lambda: client.delete("pods")["items"], until=lambda left: not left)


def wait_to_see(browser, words, selector="body"):
    return wait_for(f"{words!r} on the page", lambda: browser.text(selector),
                    until=lambda text: words in text)


def log_in(browser, kube):
    wait_to_see(browser, "Log in to see")
    browser.click("#secure-link")
    wait_to_see(browser, "Log in to see")
    browser.type("#token", token_with_role(kube, "minion-viewer") + "\n")
    wait_to_see(browser, "Pending pods")


def test_mesos_links_to_a_page_that_follows_the_cluster(cluster, kube, browser):
    create_pod(kube, "database", {"resources": {"requests": {"cpu": "2", "memory": "1Gi"}}})
    database = wait_until_ready(kube, "database")
    [framework] = (each["framework_info"] for each in cluster.master.frameworks())
    browser.open(framework["webui_url"])
    assert "database" not in wait_to_see(browser, "10.77.0.1:10251 (this replica)")
    log_in(browser, kube)

    node = database["spec"]["nodeName"]
    assert task_id(database) in browser.text("#pods")
    assert browser.evaluate("document.querySelector('#pods a').href") == (
        f"{cluster.master.url}/#/agents/{cluster.agents[node].id}"
        f"/frameworks/{framework['id']['value']}"
        f"/executors/{database['metadata']['annotations']['k8s.mesosphere.io/executorId']}/browse")
    assert "2.25 of 4" in browser.text("#agents")
    assert browser.evaluate(
        "Math.max(...[...document.querySelectorAll('#agents td:nth-child(4) .ours')]"
        ".map(bar => bar.offsetWidth / bar.parentNode.offsetWidth))") == 0.5625
    assert browser.evaluate("document.querySelectorAll('#rate rect, #latency rect').length") == 3

    with controller(kube, "Deployment", "web", pod_spec(), replicas=4) as web:
        create_pod(kube, "report", {"resources": {"requests": {"cpu": "6"}}})
        wait_to_see(browser, "0/2 nodes are available", "#pending")
        wait_for("the web servers", lambda: len(ready_nodes(web())) == 4)
        wait_for("the page to show them", lambda: browser.text("#pods").count("Running") == 5)
        if path := os.environ.get("MINION_SCREENSHOT"):
            Path(path).write_bytes(browser.screenshot())
    assert [each for each in browser.complaints() if "favicon" not in each] == []

    browser.click("#logout")
    assert "database" not in wait_to_see(browser, "Log in to see")


@pytest.mark.full
def test_a_pod_that_has_outgrown_its_request_is_listed(cluster, kube, browser):
    create_pod(kube, "cache", {"command": ["sh", "-c", holding(150)]})
    assert "of memory from Mesos" in wait_for_event(kube, "cache", "ResourcesExtended")
    [framework] = (each["framework_info"] for each in cluster.master.frameworks())
    browser.open(framework["webui_url"])
    wait_to_see(browser, "in 1 tasks, 0 waiting")
    browser.click("#secure-link")
    wait_to_see(browser, "Log in to see")
    browser.type("#token", token_with_role(kube, "cluster-admin") + "\n")
    assert "68 MiB" in wait_to_see(browser, "cache", "#above")
    wait_for("`status` to list it too",
             lambda: cluster.hub.run(*cluster.scheduler.command_line("status")).stdout,
             until=re.compile(r"ITS REQUEST.*\n\S+/cache +\S+ +68Mi/15\dMi/\d{3}Mi").search)


def test_markup_stays_text_and_an_outage_and_an_upgrade_show(cluster, kube, browser, tmp_path):
    create_pod(kube, "web")
    wait_until_ready(kube, "web")
    create_pod(kube, "odd", annotations={"k8s.mesosphere.io/maxBackoff": MARKUP})
    wait_for_refusal(kube, "odd", MARKUP)
    failing = write_program(tmp_path, f"#!/bin/sh\necho '{MARKUP}'; exit 1\n".encode())
    with scheduler_flags(cluster, "--anonymous-access=full", f"--minion-path={failing}"):
        browser.open(cluster.scheduler.url)
        wait_to_see(browser, MARKUP, "#pending")
        assert "outdated" in wait_to_see(browser, "to be upgraded in place", "#agents")
        assert roll(cluster).returncode == 1
        wait_to_see(browser, f"upgrade failed\nthe new minion exited with code 1: {MARKUP}")
        assert "0 upgrading, 1 failed" in browser.text("#tiles")
        assert browser.evaluate("[document.title, document.querySelector('img, b')]") == [
            "Minion", None]
        cluster.scheduler.stop()
        wait_to_see(browser, "The scheduler does not answer")


def test_a_standby_points_to_the_leader(cluster, browser):
    leader = cluster.scheduler
    wait_for("it to lead",
             lambda: cluster.hub.http(leader.url + "/minion/v1/status").json()["leading"])
    standby = cluster.start_scheduler("--ha", port=10252)
    cluster.scheduler = leader
    browser.open(standby.url)
    wait_to_see(browser, "10.77.0.1:10251")
    browser.click("#facts a")
    wait_to_see(browser, "(this replica)")
    standby.stop()


def test_it_stays_usable_with_five_thousand_agents(cluster, browser):
    """The selector matches none of the made-up agents, so no Node is created for them."""
    agents = cluster.master.agents()
    for number in range(4998):
        agents.append(copy.deepcopy(agents[0]))
        agents[-1]["agent_info"] |= {"id": {"value": f"S{number}"}, "hostname": f"rack-{number:04}",
                                     "attributes": [{"name": "made-up", "text": {"value": "yes"}}]}
    agents[-1]["agent_info"]["hostname"] = MARKUP
    listing = {"type": "GET_AGENTS", "get_agents": {"agents": agents}}
    with master_relay(cluster) as relay:
        relay.intercept = lambda call: listing if call["type"] == "GET_AGENTS" else None
        with scheduler_flags(cluster, f"--mesos-master={relay.address}", "--anonymous-access=full",
                             "--agent-selector=!made-up"):
            browser.open(cluster.scheduler.url)
            assert MARKUP in wait_to_see(browser, "1 to 50 of 5,000", "#agents")
            assert browser.evaluate("document.querySelectorAll('*').length") < 1500
            with timed("the next page of 5,000 agents"):
                browser.click("#agents button:last-child")
                wait_to_see(browser, "51 to 100 of 5,000", "#agents")
            browser.type("#filter", "rack-4321")
            wait_for("one row", lambda: browser.text("#agents tbody"),
                     until=lambda rows: rows.count("rack-") == 1 and "rack-4321" in rows)
