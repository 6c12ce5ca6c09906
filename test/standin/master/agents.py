"""An agent's life at the master: registration, pings, disconnection and removal."""

import logging
from functools import partial

from ..channel import Channel
from ..messages import Json, is_live, pick, state_for, time_info, unwrap, wrap
from . import allocator, tasks, views
from .model import Agent, Framework, Master


def await_known_agents(master: Master) -> None:
    """Gives the agents of the previous master their time to come back."""
    def give_up() -> None:
        for agent_id in list(master.awaited_agents):
            del master.awaited_agents[agent_id]
            master.unreachable_since[agent_id] = master.clock.now()
            _announce_loss(master, agent_id)

    master.clock.after(master.flags.agent_reregister_timeout, give_up)


def open_link(master: Master) -> Channel:
    link = Channel()
    link.on_message = partial(_register, master, link)
    return link


def _register(master: Master, link: Channel, report: Json) -> None:
    info = report["agent_info"]
    returning = "id" in info
    agent_id = unwrap(info, "id") or next(master.agent_ids)
    if agent_id in master.gone_agents:
        link.send({"type": "shutdown"})
        return
    info["id"] = wrap(agent_id)
    newcomer = Agent(info, report["ip"], link, master.clock.now())
    for other in list(master.agents.values()):
        if other.pid == newcomer.pid and other.id != agent_id:
            _remove(master, other, "a new agent registered at the same address")
    logging.info("Registered agent %s at %s", agent_id, newcomer.pid)

    agent = master.agents.setdefault(agent_id, newcomer)
    if agent is not newcomer:
        agent.link.end()
        agent.link, agent.missed_pings = link, 0
    if returning:
        agent.reregistered_at = master.clock.now()
    link.on_message = partial(_receive, master, agent)
    link.on_lost = partial(_disconnect, master, agent)
    link.send({"type": "registered", "agent_id": agent_id, "ping_timeout":
               master.flags.agent_ping_timeout * master.flags.max_agent_ping_timeouts})
    _merge_report(master, agent, report)
    if agent is newcomer:
        _admit(master, agent)
    else:
        allocator.allocate_later(master)


def _merge_report(master: Master, agent: Agent, report: Json) -> None:
    """Settles the differences between what the agent runs and what the master believed."""
    for info in report["frameworks"]:
        framework_id = unwrap(info, "id")
        if framework_id in master.removed_frameworks:
            agent.link.send({"type": "shutdown_framework", "framework_id": framework_id})
        else:
            framework = master.frameworks.setdefault(framework_id, Framework(info))
            agent.link.send({"type": "update_framework", "framework_info": framework.info})

    def by_id(messages: list[Json], field: str) -> dict[tuple[str, str], Json]:
        return {(unwrap(each, "framework_id"), unwrap(each, field)): each for each in messages
                if unwrap(each, "framework_id") in master.frameworks}

    agent.executors = by_id(report["executors"], "executor_id")
    reported = by_id(report["tasks"], "task_id")
    for key in agent.tasks.keys() - reported.keys():
        agent.link.send({"type": "missing_task", "task_id": wrap(key[1]),
                         "framework_info": master.frameworks[key[0]].info})
    for key in agent.killed & reported.keys():
        if is_live(reported[key]):
            agent.link.send({"type": "kill", "framework_id": key[0], "task_id": wrap(key[1])})
    agent.tasks = reported | agent.tasks


def _admit(master: Master, agent: Agent) -> None:
    if not master.awaited_agents.pop(agent.id, None):
        message = ("Unreachable agent re-reregistered"
                   if master.unreachable_since.pop(agent.id, None)
                   else "Unknown agent reregistered")
        for (framework_id, _), task in agent.tasks.items():
            status = tasks.latest_status(master, task, "REASON_AGENT_REREGISTERED", message)
            master.frameworks[framework_id].send_status(status | pick(task, "state"))
    for framework in master.frameworks.values():
        framework.unreachable_tasks = {
            task_id: task for task_id, task in framework.unreachable_tasks.items()
            if unwrap(task, "agent_id") != agent.id}
    master.save_registry()
    master.publish("AGENT_ADDED", agent=views.agent(master, agent))
    _ping(master, agent)
    allocator.allocate(master)


def _receive(master: Master, agent: Agent, message: Json) -> None:
    framework = master.frameworks.get(message.get("framework_id", ""))
    match message["type"]:
        case "pong":
            agent.missed_pings = 0
        case "update":
            tasks.forward_update(master, agent, message)
        case "executor_message" if framework:
            framework.send("MESSAGE", agent_id=wrap(agent.id),
                           **pick(message, "executor_id", "data"))
        case "executor_exited" if framework:
            if agent.executors.pop((framework.id, unwrap(message, "executor_id")), None):
                framework.send("FAILURE", agent_id=wrap(agent.id),
                               **pick(message, "executor_id", "status"))
                allocator.allocate_later(master)
        case "unregister":
            _remove(master, agent, "the agent unregistered")


def _ping(master: Master, agent: Agent) -> None:
    if master.agents.get(agent.id) is not agent:
        return
    if agent.missed_pings >= master.flags.max_agent_ping_timeouts:
        _mark_unreachable(master, agent)
        return
    agent.missed_pings += 1
    agent.link.send({"type": "ping"})
    master.clock.after(master.flags.agent_ping_timeout, partial(_ping, master, agent))


def _disconnect(master: Master, agent: Agent) -> None:
    """The agent stays registered, and only frameworks without `checkpoint` lose their tasks."""
    logging.info("Agent %s disconnected", agent.id)
    allocator.withdraw(master, lambda offer: offer.agent is agent)
    for key in list(agent.tasks):
        if not master.frameworks[key[0]].info["checkpoint"]:
            _lose_task(master, agent, key, "TASK_LOST", "REASON_AGENT_DISCONNECTED",
                       f"Agent {agent.info['hostname']} disconnected")
    agent.executors = {key: executor for key, executor in agent.executors.items()
                       if master.frameworks[key[0]].info["checkpoint"]}


def _lose_task(master: Master, agent: Agent, key: tuple[str, str], state: str, reason: str,
               message: str) -> None:
    framework, task = master.frameworks[key[0]], tasks.take_off_agent(agent, key)
    status = tasks.status_of(master, task, state_for(framework.info, state), reason, message)
    if state == "TASK_UNREACHABLE":
        status["unreachable_time"] = time_info(master.unreachable_since[agent.id])
    if state == "TASK_UNREACHABLE" and is_live(task):
        framework.unreachable_tasks[key[1]] = task
    else:
        framework.completed_tasks.append(task)
    tasks.apply_status(master, task, status, status["state"])
    framework.send_status(status)


def _mark_unreachable(master: Master, agent: Agent) -> None:
    master.unreachable_since[agent.id] = master.clock.now()
    for key in list(agent.tasks):
        _lose_task(master, agent, key, "TASK_UNREACHABLE", "REASON_AGENT_REMOVED",
                   "health check timed out")
    _forget(master, agent)


def _remove(master: Master, agent: Agent, cause: str) -> None:
    for key in list(agent.tasks):
        _lose_task(master, agent, key, "TASK_LOST", "REASON_AGENT_REMOVED",
                   f"Agent {agent.info['hostname']} removed: {cause}")
    _forget(master, agent)
    master.publish("AGENT_REMOVED", agent_id=wrap(agent.id))


def mark_gone(master: Master, agent_id: str) -> bool:
    """Returns whether the master knows such an agent."""
    if agent_id not in {*master.agents, *master.awaited_agents, *master.unreachable_since,
                        *master.gone_agents}:
        return False
    master.gone_agents.append(agent_id)
    master.awaited_agents.pop(agent_id, None)
    master.unreachable_since.pop(agent_id, None)
    if agent := master.agents.get(agent_id):
        agent.link.send({"type": "shutdown"})
        for key in list(agent.tasks):
            state = state_for(master.frameworks[key[0]].info, "TASK_GONE_BY_OPERATOR")
            reason = "REASON_AGENT_REMOVED" + ("" if state == "TASK_LOST" else "_BY_OPERATOR")
            _lose_task(master, agent, key, state, reason, "Agent has been marked gone")
        _forget(master, agent)
    master.save_registry()
    return True


def _forget(master: Master, agent: Agent) -> None:
    """This publishes nothing: Mesos sends no AGENT_REMOVED for an unreachable or gone agent."""
    del master.agents[agent.id]
    agent.link.end()
    allocator.withdraw(master, lambda offer: offer.agent is agent)
    _announce_loss(master, agent.id)


def _announce_loss(master: Master, agent_id: str) -> None:
    logging.info("Lost agent %s", agent_id)
    master.save_registry()
    for framework in master.frameworks.values():
        framework.send("FAILURE", agent_id=wrap(agent_id))
