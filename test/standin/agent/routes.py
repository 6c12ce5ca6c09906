"""The agent's URLs: the executor API and the read-only endpoints."""

from .. import state_views
from ..channel import Channel
from ..flags import show
from ..messages import (AGENT_CAPABILITIES, VERSION, Json, is_live, is_uuid, pick, state_for,
                        tagged, unwrap, wrap)
from ..resources import Resources
from ..web import Refusal, Request, Response, not_found, read_call, require_json_accepted
from . import executors, statuses, tokens
from .model import Agent, Executor, Framework

_HEARTBEAT_SECONDS = 1800.0
_RECOVERING = "Agent has not finished recovery"


def handle(agent: Agent, request: Request) -> Response:
    match request.path.removeprefix("/slave(1)"):
        case "/api/v1/executor":
            return _executor_call(agent, request)
        case "/health":
            return Response(200)
        case "/flags":
            return Response(200, {"flags": show(agent.flags)})
        case "/version":
            return Response(200, {"version": VERSION})
        case "/state" if agent.phase in ("recovering", "reconnecting"):
            return Response(503, _RECOVERING)
        case "/state":
            return Response(200, _state(agent))
    return not_found()


def _fault(call: Json) -> str | None:
    if "type" not in call:
        return "Expecting 'type' to be present"
    name = call["type"].lower()
    if name != "heartbeat" and name not in call:
        return f"Expecting '{name}' to be present"
    if name != "update":
        return None
    status, executor_id = call["update"]["status"], unwrap(call, "executor_id")
    sender = f"executor {executor_id} of framework {unwrap(call, 'framework_id')}"
    if "uuid" not in status:
        return "Expecting 'uuid' to be present"
    if not is_uuid(status["uuid"]):
        return "Not a valid UUID"
    if status.get("executor_id", call["executor_id"]) != call["executor_id"]:
        return (f"ExecutorID in Call: {executor_id} does not match "
                f"ExecutorID in TaskStatus: {unwrap(status, 'executor_id')}")
    if status.get("source") != "SOURCE_EXECUTOR":
        return f"Received Call from {sender} with invalid source, expecting 'SOURCE_EXECUTOR'"
    if status["state"] == "TASK_STAGING":
        return f"Received TASK_STAGING from {sender} which is not allowed"
    return None


def _executor_call(agent: Agent, request: Request) -> Response:
    caller = tokens.container_of_caller(agent.flags, request)
    if agent.phase == "recovering":
        raise Refusal(503, _RECOVERING)
    call = read_call(request, "ExecutorCall")
    if fault := _fault(call):
        raise Refusal(400, f"Failed to validate Executor::Call: {fault}")
    if call["type"] == "SUBSCRIBE":
        require_json_accepted(request)
    elif agent.phase == "reconnecting":
        raise Refusal(503, _RECOVERING)
    if call["type"] == "HEARTBEAT":
        return Response(202)
    framework = agent.frameworks.get(unwrap(call, "framework_id"))
    if not framework:
        raise Refusal(400, "Framework cannot be found")
    executor = framework.executors.get(unwrap(call, "executor_id"))
    if not executor:
        raise Refusal(400, "Executor cannot be found")
    if caller not in (None, executor.container_id):
        raise Refusal(403, "The authenticated principal's claims are another executor's")
    if call["type"] == "SUBSCRIBE":
        return Response(200, channel=_subscribe(agent, framework, executor, call["subscribe"]))
    if executor.state == "registering":
        raise Refusal(403, "Executor is not subscribed")
    if call["type"] == "UPDATE":
        statuses.apply(agent, framework, call["update"]["status"])
    else:
        agent.tell_master("executor_message", framework_id=framework.id,
                          executor_id=call["executor_id"], data=call["message"]["data"])
    return Response(202)


def _subscribe(agent: Agent, framework: Framework, executor: Executor, call: Json) -> Channel:
    stream = Channel()
    if executor.state in ("terminating", "terminated"):
        stream.send(tagged("SHUTDOWN"))
        stream.end()
        return stream
    if executor.stream:
        executor.stream.end()
    executor.state, executor.stream = "running", stream
    stream.send_heartbeats(agent.clock, _HEARTBEAT_SECONDS, at_once=False)

    # Mesos looks for staging tasks before it has applied the updates that came with this call.
    # So of those only a terminal one saves a task that `unacknowledged_tasks` omits.
    resent = [update["status"] | {"source": "SOURCE_EXECUTOR"}
              for update in call.get("unacknowledged_updates", []) if "uuid" in update["status"]]
    finished = [status for status in resent if not is_live(status)]
    listed = {unwrap(each, "task_id") for each in call.get("unacknowledged_tasks", []) + finished}
    for task_id, task in executor.tasks.items():
        if task["state"] == "TASK_STAGING" and task_id not in listed:
            statuses.report(agent, framework, task_id, executor_id=wrap(executor.id),
                            state=state_for(framework.info, "TASK_DROPPED"),
                            reason="REASON_AGENT_RESTARTED",
                            message="Task launched during agent restart")
    if not executor.ever_reported and not executor.live_tasks():
        executors.shut_down(agent, executor)
        return stream
    executor.send("SUBSCRIBED", executor_info=executor.info, framework_info=framework.info,
                  agent_info=agent.info, container_id=wrap(executor.container_id))
    for status in resent:
        statuses.apply(agent, framework, status)
    executors.deliver_queued(agent, executor)
    return stream


def _state(agent: Agent) -> Json:
    def describe(executor: Executor) -> Json:
        return {"id": executor.id, **pick(executor.info, "name", "source", "type"),
                "container": executor.container_id, "directory": executor.sandbox,
                "resources": Resources.of(executor.info, *executor.live_tasks()).summary(),
                "tasks": [state_views.task(task) for task in executor.tasks.values()]}

    return {
        "version": VERSION,
        "id": agent.id,
        "pid": agent.pid,
        "hostname": agent.flags.hostname,
        "capabilities": AGENT_CAPABILITIES,
        "resources": Resources.of(agent.info).summary(),
        "attributes": state_views.attributes(agent.info),
        "frameworks": [{"id": framework.id, **pick(framework.info, "name", "user", "checkpoint"),
                        "executors": [describe(each) for each in framework.executors.values()]}
                       for framework in agent.frameworks.values()],
    }
