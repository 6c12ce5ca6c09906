"""HTTP requests and responses as plain values, and the checks that all v1 APIs share."""

from dataclasses import dataclass, field

from . import protobuf
from .channel import Channel
from .messages import Json

# Where an agent opens its link to the master. The protocol on it is the stand-in's own.
LINK_PATH = "/standin/link"
JSON_TYPE = "application/json"


@dataclass
class Request:
    method: str
    path: str
    headers: dict[str, str] = field(default_factory=dict)  # The names are in lower case.
    body: bytes = b""


@dataclass
class Response:
    status: int
    body: str | Json = ""
    headers: dict[str, str] = field(default_factory=dict)
    channel: Channel | None = None


class Refusal(Exception):
    def __init__(self, status: int, text: str) -> None:
        super().__init__(text)
        self.response = Response(status, text)


def not_found() -> Response:
    return Response(404, "404 Not Found.")


def not_modelled(what: str) -> Refusal:
    return Refusal(501, f"The Mesos stand-in does not model {what}")


def read_call(request: Request, kind: str) -> Json:
    if request.method != "POST":
        raise Refusal(405, "405 Method Not Allowed. Expecting one of { 'POST' }, "
                           f"but received '{request.method}'.")
    content_type = request.headers.get("content-type")
    if content_type is None:
        raise Refusal(400, "Expecting 'Content-Type' to be present")
    if content_type == "application/x-protobuf":
        raise not_modelled("protobuf bodies")
    if content_type != JSON_TYPE:
        raise Refusal(415, f"Expecting 'Content-Type' of {JSON_TYPE} or application/x-protobuf")
    try:
        body = protobuf.parse_json(request.body.decode(errors="replace"))
    except ValueError as error:
        raise Refusal(400, f"Failed to parse body into JSON: {error}") from error
    try:
        return protobuf.convert(kind, body)
    except ValueError as error:
        raise Refusal(400, f"Failed to convert JSON into Call protobuf: {error}") from error


def require_json_accepted(request: Request) -> None:
    accepted = {each.partition(";")[0].strip()
                for each in request.headers.get("accept", JSON_TYPE).split(",")}
    if not accepted & {JSON_TYPE, "application/*", "*/*"}:
        raise Refusal(406, f"Expecting 'Accept' to allow 'application/x-protobuf' or '{JSON_TYPE}'")
