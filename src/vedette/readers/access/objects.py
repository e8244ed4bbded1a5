"""Access logs of one JSON object a line, under the names that servers and their guides use."""

import json
from collections.abc import Iterator
from contextlib import suppress
from typing import Any

import polars as pl

from vedette.readers.json_lines import parse_objects
from vedette.readers.lines import Lines
from vedette.readers.tally import Tally

Key = tuple[str, ...]
Keys = dict[str, list[Key]]

# Keys are compared without case or punctuation, the best first. A nested one is joined up.
_SPELLINGS = {
    "written": "timeiso8601 timelocal timestamp time ts startutc starttime datetime date msec",
    "client": "remoteaddr requestremoteip requestremoteaddr remoteip clienthost clientip sourceip"
    " httprequestremoteip remoteaddress remotehost clientaddr client cip remote ip",
    "request": "request requestline",
    "method": "requestmethod method httpmethod httprequestmethod httprequestrequestmethod verb",
    "path": "requesturi urloriginal requestpath requesturl httprequestrequesturl uri url path",
    "query": "querystring args query urlquery",
    "status": "status statuscode downstreamstatus httpresponsestatuscode httprequeststatus"
    " responsestatus responsecode response code",
    "response_bytes": "bodybytessent bytessent size downstreamcontentsize responsesize bytes"
    " httpresponsebodybytes",
    "host": "httphost requesthost host urldomain",
    "server": "serveraddr serverip servername vhost",
    "dst_port": "serverport",
    "user": "remoteuser clientusername userid user",
    "user_agent": "httpuseragent useragent requestheadersuseragent requestuseragent"
    " useragentoriginal httprequestuseragent agent",
    "referrer": "httpreferer httpreferrer referer referrer requestheadersreferer requestreferer"
    " httprequestreferrer httprequestreferer",
    "forwarded": "httpxforwardedfor xforwardedfor requestheadersxforwardedfor forwardedfor xff",
    "cookie": "httpcookie cookie",
    "body": "requestbody",
}
_DEEPEST = 4
_LIST = "[]"  # ends the key of a list, as Caddy's headers are


def keys_of(lines: list[str]) -> Keys | None:
    """Where these lines keep each field, if half of them or more are requests."""
    found: dict[Key, None] = {}
    objects = requests = 0
    for line in lines:
        with suppress(ValueError, RecursionError):
            if line.lstrip().startswith("{"):
                own = dict.fromkeys(_leaves(json.loads(line), ()))
                objects += 1
                if _is_request(_named(own)):
                    requests, found = requests + 1, found | own
    return _named(found) if requests and 2 * requests >= objects else None


def _is_request(keys: Keys) -> bool:
    has_target = "request" in keys or {"path", "method"} <= keys.keys()
    return has_target and {"written", "client", "status"} <= keys.keys()


def _leaves(value: Any, key: Key) -> Iterator[Key]:
    if isinstance(value, dict):
        for name, inner in value.items() if len(key) < _DEEPEST else ():
            yield from _leaves(inner, (*key, name))
    else:
        yield (*key, _LIST) if isinstance(value, list) else key


def _named(keys: dict[Key, None]) -> Keys:
    plain = {"".join(filter(str.isalnum, "".join(key))).lower(): key for key in keys}
    named = {
        field: [plain[name] for name in names.split() if name in plain]
        for field, names in _SPELLINGS.items()
    }
    return {field: own for field, own in named.items() if own}


def parse(keys: Keys, lines: Lines, tally: Tally) -> tuple[pl.DataFrame, Lines]:
    is_json = lines.first_bytes == ord("{")
    lines[~is_json].skip("not a JSON object", tally)
    if not is_json.any():
        return pl.DataFrame(), lines[is_json]
    keys = _with_usual_headers(keys)
    schema = _schema([key for own in keys.values() for key in own])
    objects, lines = parse_objects(lines[is_json], schema, tally)
    columns = {
        field: [value for key in own if (value := _value(objects, key)) is not None]
        for field, own in keys.items()
    }
    return pl.select(pl.coalesce(own).alias(name) for name, own in columns.items() if own), lines


def _with_usual_headers(keys: Keys) -> Keys:
    """Caddy leaves out the headers that a request lacks, so its first lines may show none."""
    if keys["client"][0][0] != "request":
        return keys
    headers = {"user_agent": "User-Agent", "referrer": "Referer", "forwarded": "X-Forwarded-For"}
    usual: Keys = {field: [("request", "headers", name, _LIST)] for field, name in headers.items()}
    return usual | keys


def _schema(keys: list[Key]) -> dict[str, pl.DataType]:
    schema: dict[str, pl.DataType] = {}
    for name in dict.fromkeys(key[0] for key in keys):
        inner = [key[1:] for key in keys if key[0] == name and key[1:]]
        if (_LIST,) in inner:
            schema[name] = pl.List(pl.String)
        else:
            schema[name] = pl.Struct(_schema(inner)) if inner else pl.String()
    return schema


def _value(objects: pl.DataFrame, key: Key) -> pl.Series | None:
    """None where lines disagree about what lies under a key."""
    value = objects[key[0]]
    for name in key[1:]:
        if name == _LIST and value.dtype == pl.List:
            value = value.list.join(", ")
        elif value.dtype == pl.Struct and name in value.struct.fields:
            value = value.struct[name]
        else:
            return None
    return value.replace(["", "-"], None) if value.dtype == pl.String else None
