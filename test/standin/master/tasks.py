"""Tasks as the master sees them: launching, updates, killing and reconciliation."""

import logging

from ..messages import (TERMINAL_STATES, Json, is_live, new_task, pick, record_status, state_for,
                        time_info, unwrap, wrap)
from ..resources import Resources, upgrade
from . import allocator
from .model import Agent, Framework, Master, Offer
from .validation import Invalid, check_offers, check_resource, check_task


def status_of(master: Master, task: Json, state: str, reason: str, message: str) -> Json:
    """An update from the master itself. It has no uuid, so it is never sent again."""
    return {**pick(task, "task_id", "agent_id", "executor_id"), "state": state, "message": message,
            "source": "SOURCE_MASTER", "reason": reason, "timestamp": master.clock.now()}


def latest_status(master: Master, task: Json, reason: str, message: str) -> Json:
    """Reports the update in flight, even when the agent holds newer ones."""
    state = task.get("status_update_state", task["state"])
    return (status_of(master, task, state, reason, message)
            | pick(task.get("statuses", [{}])[-1], "healthy", "container_status"))


def accept(master: Master, framework: Framework, call: Json) -> None:
    offer_ids = [each["value"] for each in call.get("offer_ids", [])]
    launches = [operation.get("launch", {}).get("task_infos", [])
                for operation in call.get("operations", [])]
    try:
        check_offers(master, framework, offer_ids)
    except Invalid as error:
        for task in (task for launch in launches for task in launch):
            framework.send_status(status_of(
                master, task, state_for(framework.info, "TASK_DROPPED"), "REASON_INVALID_OFFERS",
                f"Task launched with invalid offers: {error}"))
    else:
        offer = master.offers[offer_ids[0]]
        left = Resources.total(master.offers[offer_id].resources for offer_id in offer_ids)
        for launch in launches:
            left = _launch(master, offer, launch, left)
        allocator.refuse(master, offer, left, call)
    allocator.withdraw(master, lambda offer: offer.id in offer_ids, rescind=False)


def _launch(master: Master, offer: Offer, tasks: list[Json], left: Resources) -> Resources:
    """One malformed resource fails all the tasks of an operation; other faults fail only one."""
    framework = offer.framework

    def reject(task: Json, error: Invalid) -> None:
        framework.send_status(
            status_of(master, task, "TASK_ERROR", "REASON_TASK_INVALID", str(error)))

    try:
        for owner in tasks + [task["executor"] for task in tasks if "executor" in task]:
            for index, resource in enumerate(owner.get("resources", [])):
                check_resource(resource)
                owner["resources"][index] = upgrade(resource)
                owner["resources"][index].setdefault("allocation_info", {"role": offer.role})
    except Invalid as error:
        for task in tasks:
            reject(task, error)
        return left
    for task in tasks:
        task.get("executor", {}).setdefault("framework_id", wrap(framework.id))
        try:
            left -= check_task(master, framework, offer.agent, task, left)
        except Invalid as error:
            reject(task, error)
        else:
            _start(master, framework, offer.agent, task)
    return left


def _start(master: Master, framework: Framework, agent: Agent, task_info: Json) -> None:
    logging.info("Launching task %s on %s", unwrap(task_info, "task_id"), agent.id)
    task = new_task(task_info, framework.id)
    executor_key = (framework.id, unwrap(task, "executor_id"))
    new_executor = executor_key not in agent.executors
    if new_executor and "executor" in task_info:
        agent.executors[executor_key] = task_info["executor"]
    agent.tasks[framework.id, unwrap(task, "task_id")] = task
    master.publish("TASK_ADDED", task=task)
    agent.link.send({"type": "run", "framework_info": framework.info, "task": task_info,
                     "new_executor": new_executor})


def apply_status(master: Master, task: Json, status: Json, latest_state: str) -> None:
    """A terminal state frees the task's resources before anything is acknowledged."""
    if is_live(task):
        task["state"] = latest_state
        if not is_live(task):
            allocator.allocate_later(master)
    if task.get("statuses", [{}])[-1].get("state") != status["state"]:
        master.publish("TASK_UPDATED", framework_id=task["framework_id"], status=status,
                       state=task["state"])
    record_status(task, status)


def forward_update(master: Master, agent: Agent, update: Json) -> None:
    status = update["status"]
    if framework := master.frameworks.get(update["framework_id"]):
        framework.send_status(status)
    if task := agent.tasks.get((update["framework_id"], unwrap(status, "task_id"))):
        task.update(status_update_state=status["state"], status_update_uuid=status["uuid"])
        apply_status(master, task, status, update["latest_state"])


def take_off_agent(agent: Agent, key: tuple[str, str]) -> Json:
    agent.killed.discard(key)
    return agent.tasks.pop(key)


def acknowledge(master: Master, framework: Framework, call: Json) -> None:
    agent = master.agents.get(unwrap(call, "agent_id"))
    if not agent or not agent.link.is_open:
        return
    key = (framework.id, unwrap(call, "task_id"))
    task = agent.tasks.get(key, {})
    if (task.get("status_update_state") in TERMINAL_STATES
            and task["status_update_uuid"] == call["uuid"]):
        framework.completed_tasks.append(take_off_agent(agent, key))
    agent.link.send({"type": "acknowledge", "framework_id": framework.id, **call})


def kill(master: Master, framework: Framework, call: Json) -> None:
    task = master.find_task(framework, unwrap(call, "task_id"))
    if not task:
        reconcile(master, framework, {"tasks": [call]})
    elif call.get("agent_id", task["agent_id"]) == task["agent_id"]:
        agent = master.agents[unwrap(task, "agent_id")]
        agent.killed.add((framework.id, unwrap(call, "task_id")))
        agent.link.send({"type": "kill", "framework_id": framework.id, **call})


def reconcile(master: Master, framework: Framework, call: Json) -> None:
    for asked in call.get("tasks") or master.tasks_of(framework):
        if task := master.find_task(framework, unwrap(asked, "task_id")):
            framework.send_status(latest_status(master, task, "REASON_RECONCILIATION",
                                                "Reconciliation: Latest task state"))
            continue
        agent_id = unwrap(asked, "agent_id")
        if agent_id in master.awaited_agents or (not agent_id and master.awaited_agents):
            continue
        since = {}
        if agent_id in master.agents:
            state, verdict = "TASK_GONE", "unknown to the agent"
        elif agent_id in master.unreachable_since:
            state, verdict = "TASK_UNREACHABLE", "unreachable"
            since = {"unreachable_time": time_info(master.unreachable_since[agent_id])}
        elif agent_id in master.gone_agents:
            state, verdict = "TASK_GONE_BY_OPERATOR", "gone"
        else:
            state, verdict = "TASK_UNKNOWN", "unknown"
        framework.send_status(since | status_of(
            master, asked, state_for(framework.info, state), "REASON_RECONCILIATION",
            f"Reconciliation: Task is {verdict}"))
