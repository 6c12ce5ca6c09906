"""A framework's life: subscription, failover, change and removal."""

import logging
import uuid

from ..channel import Channel
from ..messages import Json, pick, tagged, unwrap, wrap
from ..web import Response
from . import allocator, tasks, views
from .model import HEARTBEAT_SECONDS, Framework, Master
from .validation import Invalid, check_framework, check_framework_is_allowed, check_framework_update


def subscribe(master: Master, call: Json) -> Response:
    stream, stream_id = Channel(), str(uuid.uuid4())
    response = Response(200, headers={"Mesos-Stream-Id": stream_id}, channel=stream)
    info = call["framework_info"]
    known = master.frameworks.get(unwrap(info, "id"))
    try:
        check_framework(call)
        check_framework_is_allowed(master.flags, info)
        if unwrap(info, "id") in master.removed_frameworks:
            raise Invalid("Framework has been removed")
        if known:
            info |= pick(known.info, "user", "checkpoint")
            check_framework_update(known.info, info)
    except Invalid as error:
        logging.info("Refusing the subscription of %s: %s", info["name"], error)
        stream.send(tagged("ERROR", message=str(error)))
        stream.end()
        return response

    info["id"] = wrap(unwrap(info, "id") or next(master.framework_ids))
    framework = master.frameworks.setdefault(unwrap(info, "id"), Framework(info))
    logging.info("Subscribed framework %s", framework.id)
    was_connected = framework.connected
    if framework.stream:
        framework.send("ERROR", message="Framework failed over")
        framework.stream.end()
        framework.reregistered_at = master.clock.now()
    else:
        framework.registered_at = master.clock.now()
    if framework.failover_timer:
        framework.failover_timer.cancel()
    allocator.withdraw(master, lambda offer: offer.framework is framework, rescind=False)

    framework.stream, framework.stream_id = stream, stream_id
    stream.on_lost = lambda: _disconnect(master, framework)
    framework.send("SUBSCRIBED", framework_id=info["id"], master_info=master.info,
                   heartbeat_interval_seconds=HEARTBEAT_SECONDS)
    stream.send_heartbeats(master.clock, HEARTBEAT_SECONDS)
    _apply(master, framework, call)
    master.publish("FRAMEWORK_UPDATED" if known else "FRAMEWORK_ADDED",
                   framework=views.framework_state(framework))
    if not was_connected:
        allocator.allocate(master)
    return response


def update(master: Master, framework: Framework, call: Json) -> Response:
    try:
        check_framework(call)
        check_framework_update(framework.info, call["framework_info"])
    except Invalid as error:
        return Response(400, f"Supplied FrameworkInfo is not valid: {error}")
    _apply(master, framework, call)
    master.publish("FRAMEWORK_UPDATED", framework=views.framework_state(framework))
    return Response(200)


def _apply(master: Master, framework: Framework, call: Json) -> None:
    """Filters survive this, and so a failover, except in roles that stop being suppressed."""
    suppressed = set(call.get("suppressed_roles", []))
    framework.info = call["framework_info"]
    allocator.revive(framework, framework.suppressed - suppressed)
    framework.suppressed = suppressed
    allocator.withdraw(
        master, lambda offer: offer.framework is framework and offer.role not in framework.roles)
    for agent in master.agents.values():
        agent.link.send({"type": "update_framework", "framework_info": framework.info})


def _disconnect(master: Master, framework: Framework) -> None:
    logging.info("Framework %s disconnected", framework.id)
    framework.filters.clear()
    allocator.withdraw(master, lambda offer: offer.framework is framework)
    master.publish("FRAMEWORK_UPDATED", framework=views.framework_state(framework))
    framework.failover_timer = master.clock.after(
        framework.info["failover_timeout"], lambda: remove(master, framework))


def remove(master: Master, framework: Framework) -> None:
    """The resources are free at once, while the executors still have their grace period."""
    logging.info("Removing framework %s", framework.id)
    if framework.stream:
        framework.stream.end()
    if framework.failover_timer:
        framework.failover_timer.cancel()
    allocator.withdraw(master, lambda offer: offer.framework is framework)
    for agent in master.agents.values():
        agent.link.send({"type": "shutdown_framework", "framework_id": framework.id})
        for key in [key for key in agent.tasks if key[0] == framework.id]:
            task = tasks.take_off_agent(agent, key)
            status = tasks.status_of(master, task, "TASK_KILLED", "REASON_FRAMEWORK_REMOVED",
                                     f"Framework {framework.id} removed")
            tasks.apply_status(master, task, status, "TASK_KILLED")
            framework.completed_tasks.append(task)
        agent.executors = {key: executor for key, executor in agent.executors.items()
                           if key[0] != framework.id}
    framework.removed_at = master.clock.now()
    master.removed_frameworks[framework.id] = master.frameworks.pop(framework.id)
    master.publish("FRAMEWORK_REMOVED", framework_info=framework.info)
