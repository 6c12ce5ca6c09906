"""/api/v1/scheduler: checks each call and hands it to the module that carries it out."""

from ..messages import Json, is_uuid, unwrap
from ..web import Refusal, Request, Response, not_modelled, read_call, require_json_accepted
from . import allocator, frameworks, tasks
from .model import Framework, Master


def _fault(call: Json) -> str | None:
    if "type" not in call:
        return "Expecting 'type' to be present"
    name = call["type"].lower()
    if name != "subscribe" and "framework_id" not in call:
        return "Expecting 'framework_id' to be present"
    if name not in call and name not in ("teardown", "revive", "suppress"):
        return f"Expecting '{name}' to be present"
    if name in ("subscribe", "update_framework"):
        if unwrap(call, "framework_id") != unwrap(call[name]["framework_info"], "id"):
            return f"'framework_id' differs from '{name}.framework_info.id'"
    if name == "acknowledge" and not is_uuid(call[name]["uuid"]):
        return "Not a valid UUID"
    return None


def handle(master: Master, request: Request) -> Response:
    call = read_call(request, "SchedulerCall")
    if fault := _fault(call):
        raise Refusal(400, f"Failed to validate scheduler::Call: {fault}")
    stream_id = request.headers.get("mesos-stream-id")
    if call["type"] == "SUBSCRIBE":
        require_json_accepted(request)
        if stream_id is not None:
            raise Refusal(400, "Subscribe calls should not include the 'Mesos-Stream-Id' header")
        return frameworks.subscribe(master, call["subscribe"])

    framework = master.frameworks.get(unwrap(call, "framework_id"))
    if not framework:
        raise Refusal(400, "Framework cannot be found")
    if not framework.connected:
        raise Refusal(403, "Framework is not subscribed")
    if stream_id is None:
        raise Refusal(400, "All non-subscribe calls should include the 'Mesos-Stream-Id' header")
    if stream_id != framework.stream_id:
        raise Refusal(400, f"The stream ID '{stream_id}' included in this request didn't match "
                           f"the stream ID currently associated with framework ID {framework.id}")
    if call["type"] == "UPDATE_FRAMEWORK":
        return frameworks.update(master, framework, call["update_framework"])
    _perform(master, framework, call["type"], call.get(call["type"].lower(), {}))
    return Response(202)


def _perform(master: Master, framework: Framework, kind: str, body: Json) -> None:
    # A call that names a foreign role is dropped whole, and nobody is told.
    roles = set(body.get("roles", framework.roles))
    if not roles <= set(framework.roles):
        return
    match kind:
        case "ACCEPT":
            if any(each.get("type") != "LAUNCH" for each in body.get("operations", [])):
                raise not_modelled("operations other than LAUNCH")
            tasks.accept(master, framework, body)
        case "DECLINE":
            for offer_id in body.get("offer_ids", []):
                if offer := master.offers.pop(offer_id["value"], None):
                    allocator.refuse(master, offer, offer.resources, body)
            allocator.allocate_later(master)
        case "REVIVE":
            allocator.revive(framework, roles)
            allocator.allocate(master)
        case "SUPPRESS":
            framework.suppressed |= roles
        case "KILL":
            tasks.kill(master, framework, body)
        case "ACKNOWLEDGE":
            tasks.acknowledge(master, framework, body)
        case "RECONCILE":
            tasks.reconcile(master, framework, body)
        case "SHUTDOWN" | "MESSAGE":
            if agent := master.agents.get(unwrap(body, "agent_id")):
                agent.link.send({"type": f"executor_{kind.lower()}", "framework_id": framework.id,
                                 **body})
        case "TEARDOWN":
            frameworks.remove(master, framework)
