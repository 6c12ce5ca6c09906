"""The master's /state and /slaves, with the fields that tests and scripts look at."""

from .. import state_views
from ..messages import AGENT_CAPABILITIES, VERSION, Json, compact, pick
from ..resources import Resources
from .model import Agent, Framework, Master


def _agent(master: Master, agent: Agent) -> Json:
    total = Resources.of(agent.info)
    return compact(
        id=agent.id,
        pid=agent.pid,
        attributes=state_views.attributes(agent.info),
        registered_time=agent.registered_at,
        reregistered_time=agent.reregistered_at,
        resources=total.summary(),
        used_resources=agent.used().summary(),
        offered_resources=master.offered(agent).summary(),
        reserved_resources={key.role: total.where(lambda each: each.role == key.role).summary()
                            for key in total.keys() if key.reservations},
        unreserved_resources=total.where(lambda key: not key.reservations).summary(),
        active=agent.link.is_open,
        deactivated=False,
        version=VERSION,
        capabilities=AGENT_CAPABILITIES,
        **pick(agent.info, "hostname", "port"),
    )


def _framework(master: Master, framework: Framework) -> Json:
    used = Resources.total(agent.used(framework.id) for agent in master.agents.values())
    return {
        "id": framework.id,
        "hostname": "",
        "webui_url": "",
        **pick(framework.info, "name", "user", "hostname", "webui_url", "failover_timeout",
               "checkpoint", "role", "roles", "principal"),
        "capabilities": [each.get("type", "UNKNOWN")
                         for each in framework.info.get("capabilities", [])],
        "active": framework.connected,
        "connected": framework.connected,
        "recovered": framework.stream is None,
        "registered_time": framework.registered_at,
        "used_resources": used.summary(),
        "offered_resources": master.offered(framework).summary(),
        "resources": (used + master.offered(framework)).summary(),
        "tasks": [state_views.task(task) for task in master.tasks_of(framework)],
        "unreachable_tasks": [state_views.task(task)
                              for task in framework.unreachable_tasks.values()],
        "completed_tasks": [state_views.task(task) for task in framework.completed_tasks],
        "offers": [{"id": offer.id, "framework_id": framework.id, "slave_id": offer.agent.id,
                    "allocation_info": {"role": offer.role}, "resources": offer.resources.summary()}
                   for offer in master.offers.values() if offer.framework is framework],
        "executors": [{"executor_id": key[1], "framework_id": framework.id, "slave_id": agent.id,
                       "name": executor.get("name", ""), "role": state_views.role(executor),
                       "resources": Resources.of(executor).summary()}
                      for agent in master.agents.values()
                      for key, executor in agent.executors.items() if key[0] == framework.id],
    }


def slaves(master: Master) -> Json:
    return {"slaves": [_agent(master, agent) for agent in master.agents.values()],
            "recovered_slaves": [{"id": agent_id, **pick(info, "hostname", "port")}
                                 for agent_id, info in master.awaited_agents.items()]}


def state(master: Master) -> Json:
    active = sum(agent.link.is_open for agent in master.agents.values())
    return {
        **pick(master.info, "version", "id", "pid", "hostname"),
        "start_time": master.started_at,
        "elected_time": master.started_at,
        "leader": master.info["pid"],
        "leader_info": pick(master.info, "id", "pid", "port", "hostname"),
        "activated_slaves": float(active),
        "deactivated_slaves": float(len(master.agents) - active),
        "unreachable_slaves": float(len(master.unreachable_since)),
        **slaves(master),
        "frameworks": [_framework(master, each) for each in master.frameworks.values()],
        "completed_frameworks": [_framework(master, each)
                                 for each in master.removed_frameworks.values()],
    }
