"""Takes status updates, from executors or from the agent itself, and applies them to tasks."""

import logging

from ..messages import (TERMINAL_STATES, Json, is_live, new_task, new_uuid, record_status, unwrap,
                        wrap)
from ..resources import Resources
from .containers import Limits
from .model import Agent, Executor, Framework


def limits_of(agent: Agent, executor: Executor) -> Limits:
    """Where a task has no limit, its request counts instead."""
    parts = [executor.info, *executor.live_tasks()]

    def ceiling(name: str) -> float:
        return sum(float(part["limits"][name]["value"]) if name in part.get("limits", {})
                   else Resources.of(part).scalar(name) for part in parts)

    capped = [("cpus" in task.get("limits", {})) for task in parts[1:]
              if Resources.of(task).scalar("cpus")]
    has_quota = agent.flags.cgroups_enable_cfs or (capped and all(capped))
    requests = Resources.of(*parts)
    return Limits(requests.scalar("cpus"), requests.scalar("mem"),
                  ceiling("cpus") if has_quota else None, ceiling("mem"))


def report(agent: Agent, framework: Framework, task_id: str, **fields: object) -> None:
    """An update that the agent makes up itself."""
    apply(agent, framework,
          {"task_id": wrap(task_id), "source": "SOURCE_AGENT", "uuid": new_uuid(), **fields})


def apply(agent: Agent, framework: Framework, status: Json) -> None:
    status.setdefault("timestamp", agent.clock.now())
    if status.setdefault("agent_id", wrap(agent.id)) != wrap(agent.id) or framework.terminating:
        return
    if agent.draining and status["state"] in ("TASK_KILLING", "TASK_KILLED"):
        status["reason"] = "REASON_AGENT_DRAINING"
    task_id = unwrap(status, "task_id")
    logging.info("Task %s is %s %s", task_id, status["state"], status.get("message", ""))
    executor = framework.executor_of(task_id)
    # An update for an unknown task is passed on, and the executor never hears of it again.
    if not executor:
        agent.updates.add(framework.id, status)
        return
    from_executor = status["source"] == "SOURCE_EXECUTOR"
    if from_executor:
        executor.ever_reported = True
        container = status.setdefault("container_status", {})
        container.update(container_id=wrap(executor.container_id), executor_pid=executor.pid)
        container.setdefault("network_infos", [
            {"ip_addresses": [{"protocol": "IPv4", "ip_address": agent.flags.ip}]}])
    terminal = status["state"] in TERMINAL_STATES
    if terminal and task_id in executor.queued:
        executor.tasks[task_id] = new_task(executor.queued.pop(task_id), framework.id)
    task = executor.tasks.get(task_id)
    # What follows a terminal update is acknowledged and dropped.
    if task and is_live(task):
        task["state"] = status["state"]
        record_status(task, status)
        if terminal:
            agent.containers.update(executor.container_id, limits_of(agent, executor))
        agent.updates.add(framework.id, status)
    agent.save()
    if from_executor:
        executor.send("ACKNOWLEDGED", task_id=status["task_id"], uuid=status["uuid"])
