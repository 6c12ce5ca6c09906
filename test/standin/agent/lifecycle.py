"""The agent's own life: recovery, its link to the master, and an orderly end."""

import logging
from functools import partial

from ..channel import Channel
from ..flags import Fatal, format_duration
from ..messages import Json, state_for, unwrap, wrap
from . import executors, statuses
from .model import Agent, Executor, Framework


def recover(agent: Agent) -> None:
    """Takes back the checkpointed executors, lets them resubscribe, and only then registers."""
    saved = agent.checkpoint.load() or {"info": agent.info, "frameworks": []}
    if {name: value for name, value in saved["info"].items() if name != "id"} != agent.info:
        raise Fatal("Failed to perform recovery: Incompatible agent info detected. Start with the "
                    f"old flags, or remove {agent.flags.work_dir}/meta to become a new agent")
    agent.info = saved["info"]
    for entry in saved["frameworks"]:
        framework = Framework(entry["info"])
        agent.frameworks[framework.id] = framework
        agent.updates.restore(framework.id, entry["updates"])
        for executor in (Executor(**fields) for fields in entry["executors"]):
            framework.executors[executor.id] = executor
            if executor.is_command:
                executor.state = "running"
            agent.containers.adopt(executor.container_id, executor.pid,
                                   partial(executors.ended, agent, framework, executor))
    agent.containers.remove_orphans()
    agent.phase = "reconnecting"
    agent.clock.after(agent.flags.executor_reregistration_timeout if agent.frameworks else 0,
                      partial(_finish_recovery, agent))


def _finish_recovery(agent: Agent) -> None:
    window = format_duration(agent.flags.executor_reregistration_timeout)
    for executor in agent.executors():
        executors.destroy_if_silent(
            agent, executor,
            state=state_for(agent.frameworks[executor.framework_id].info, "TASK_GONE"),
            reason="REASON_EXECUTOR_REREGISTRATION_TIMEOUT",
            message=f"Executor did not reregister within {window}")
    if agent.phase == "reconnecting":
        agent.phase = "running"
        _register(agent)


def _register(agent: Agent) -> None:
    if agent.link:
        agent.link.end()
    agent.link = None
    if agent.phase == "terminating":
        return
    link = Channel()

    def lost() -> None:
        # Once registered, an agent without ZooKeeper waits for the pings to time out.
        if agent.link is not link:
            agent.clock.after(max(agent.flags.registration_backoff_factor, 0.05),
                              partial(_register, agent))

    link.on_message, link.on_lost = partial(_receive, agent, link), lost
    link.send({
        "agent_info": agent.info,
        "ip": agent.flags.ip,
        "frameworks": [framework.info for framework in agent.frameworks.values()],
        "executors": [executor.info for executor in agent.executors()
                      if executor.state != "terminated" and not executor.is_command],
        "tasks": [task for executor in agent.executors() for task in executor.all_tasks().values()],
    })
    agent.dial(link)


def _expect_ping(agent: Agent) -> None:
    if agent.ping_timer:
        agent.ping_timer.cancel()
    agent.ping_timer = agent.clock.after(agent.ping_timeout, partial(_register, agent))


def _receive(agent: Agent, link: Channel, message: Json) -> None:
    if agent.phase == "terminating":
        return
    framework = agent.frameworks.get(
        message.get("framework_id") or unwrap(message.get("framework_info", {}), "id"))
    executor = framework.executors.get(unwrap(message, "executor_id")) if framework else None
    match message["type"]:
        case "registered":
            logging.info("Registered with the master as %s", message["agent_id"])
            agent.info["id"] = wrap(message["agent_id"])
            agent.link, agent.ping_timeout = link, message["ping_timeout"]
            agent.save()
            _expect_ping(agent)
            agent.updates.resend()
        case "ping":
            agent.tell_master("pong")
            _expect_ping(agent)
        case "shutdown":
            shut_down(agent)
        case "drain":
            executors.drain(agent)
        case "run":
            executors.run_task(agent, message["framework_info"], message["task"],
                               message["new_executor"])
        case "kill" if framework:
            executors.kill_task(agent, framework, message)
        case "acknowledge":
            _acknowledge(agent, framework, message)
        case "missing_task":
            framework = framework or Framework(message["framework_info"])
            statuses.report(agent, framework, unwrap(message, "task_id"),
                            state=state_for(framework.info, "TASK_DROPPED"),
                            reason="REASON_RECONCILIATION",
                            message="Reconciliation: task unknown to the agent")
        case "update_framework" if framework:
            framework.info = message["framework_info"]
            agent.save()
            agent.updates.resend()
        case "shutdown_framework":
            agent.updates.forget(message["framework_id"])
            if framework:
                _shut_down_framework(agent, framework)
        case "executor_shutdown" if executor:
            executors.shut_down(agent, executor)
        case "executor_message" if executor and executor.state == "running":
            executor.send("MESSAGE", data=message["data"])


def _acknowledge(agent: Agent, framework: Framework | None, message: Json) -> None:
    task_id = unwrap(message, "task_id")
    was_last = agent.updates.acknowledge(message["framework_id"], task_id, message["uuid"])
    if framework:
        if was_last and (executor := framework.executor_of(task_id)):
            executor.tasks.pop(task_id, None)
        executors.tidy(agent, framework)


def _shut_down_framework(agent: Agent, framework: Framework) -> None:
    framework.terminating = True
    for executor in framework.executors.values():
        executors.shut_down(agent, executor)
    executors.tidy(agent, framework)


def shut_down(agent: Agent) -> None:
    """Ends all executors, on SIGUSR1 or the master's order. The next start has the same id."""
    agent.phase = "terminating"
    agent.tell_master("unregister")
    agent.checkpoint.save({"info": agent.info, "frameworks": []})
    for framework in list(agent.frameworks.values()):
        _shut_down_framework(agent, framework)
    if not agent.frameworks:
        agent.leave()
