"""The master's URLs, and the calls of the operator API."""

import base64
import json
from pathlib import Path

from ..channel import Channel
from ..messages import VERSION, tagged, unwrap
from ..web import (LINK_PATH, Refusal, Request, Response, not_found, not_modelled, read_call,
                   require_json_accepted)
from . import agents, frameworks, maintenance, scheduler_api, state_endpoint, views
from .model import HEARTBEAT_SECONDS, Master

_VIEWS = {view.__name__.upper(): view for view in (
    views.get_agents, views.get_tasks, views.get_executors, views.get_frameworks, views.get_state,
    views.get_master, views.get_flags, views.get_version, views.get_maintenance_schedule)}
_UNAUTHORIZED = Response(401, "401 Unauthorized.")


def handle(master: Master, request: Request) -> Response:
    if request.path == LINK_PATH:
        return Response(200, channel=agents.open_link(master))
    match request.path.removeprefix("/master"):
        case "/api/v1/scheduler" if (master.flags.authenticate_http_frameworks
                                     and not _is_logged_in(master, request)):
            return _UNAUTHORIZED
        case "/api/v1" if (master.flags.authenticate_http_readwrite
                           and not _is_logged_in(master, request)):
            return _UNAUTHORIZED
        case "/api/v1/scheduler":
            return scheduler_api.handle(master, request)
        case "/api/v1":
            return _operate(master, request)
        case "/health":
            return Response(200)
        case "/version":
            return Response(200, {"version": VERSION})
        case "/state":
            return Response(200, state_endpoint.state(master))
        case "/slaves":
            return Response(200, state_endpoint.slaves(master))
        case "/redirect":
            leader = f"//{master.flags.hostname}:{master.flags.port}"
            return Response(307, headers={"Location": leader})
    return not_found()


def _is_logged_in(master: Master, request: Request) -> bool:
    logins = (f"{each['principal']}:{each['secret']}".encode()
              for each in json.loads(Path(master.flags.credentials).read_text())["credentials"])
    return request.headers.get("authorization", "") in (
        f"Basic {base64.b64encode(login).decode()}" for login in logins)


def _operate(master: Master, request: Request) -> Response:
    call = read_call(request, "OperatorCall")
    kind = call.get("type", "")
    has_body = kind in ("MARK_AGENT_GONE", "TEARDOWN", *maintenance.CALLS)
    needed = kind.lower() if has_body else "type"
    if needed not in call:
        raise Refusal(400, f"Failed to validate master::Call: Expecting '{needed}' to be present")
    require_json_accepted(request)
    if kind in _VIEWS:
        return Response(200, tagged(kind, **_VIEWS[kind](master)))
    if kind in maintenance.CALLS:
        maintenance.CALLS[kind](master, call[needed])
        return Response(200)
    match kind:
        case "GET_HEALTH":
            return Response(200, tagged(kind, healthy=True))
        case "SUBSCRIBE":
            stream = Channel()
            stream.send(tagged("SUBSCRIBED", get_state=views.get_state(master),
                               heartbeat_interval_seconds=HEARTBEAT_SECONDS))
            stream.send_heartbeats(master.clock, HEARTBEAT_SECONDS)
            master.operator_streams.append(stream)
            return Response(200, channel=stream)
        case "MARK_AGENT_GONE":
            agent_id = unwrap(call[needed], "agent_id")
            if not agents.mark_gone(master, agent_id):
                raise Refusal(404, f"Agent '{agent_id}' not found")
            return Response(200)
        case "TEARDOWN":
            framework = master.frameworks.get(unwrap(call[needed], "framework_id"))
            if not framework:
                raise Refusal(400, "No framework found with specified ID")
            frameworks.remove(master, framework)
            return Response(200)
    raise not_modelled(f"the operator call {kind}")
