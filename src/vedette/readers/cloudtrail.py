"""AWS CloudTrail: `Records` documents as S3 holds them, or one event a line."""

import json
import re
from collections.abc import Iterator
from typing import Any

import polars as pl

from vedette.events.store import Sink
from vedette.events.tables import Table, conform
from vedette.readers import values
from vedette.readers.json_documents import objects_in
from vedette.readers.opened import Opened

_START = re.compile(rb"(?:\xef\xbb\xbf)?\s*[\[{]")
_KEYS = [
    re.compile(rb'[{,]\s*"%s"\s*:' % key) for key in (b"eventTime", b"eventSource", b"eventName")
]
_EMPTY = re.compile(rb'\s*\{\s*"Records"\s*:\s*\[\s*\]\s*\}\s*$')
_BATCH = 20_000
_DENIED = re.compile("AccessDenied|Unauthorized|Forbidden")
# The parameters that say what a call is about, the most exact first.
_SUBJECTS = (
    "secretId userName roleName groupName functionName snapshotId imageId dBSnapshotIdentifier"
    " instanceId trailName name names tableName bucketName groupId detectorId roleArn"
).split()
_SECRETS = ("GetSecretValue", "BatchGetSecretValue", "GetPasswordData")
_PARAMETERS = ("GetParameter", "GetParameters", "GetParametersByPath")
_DATA = ("GetObject", "SelectObjectContent", "GetItem", "BatchGetItem", "Scan", "Query")
_ACTIONS = {
    **dict.fromkeys(_SECRETS, "read-secret"),
    **dict.fromkeys(_DATA, "read-data"),
    "CreateUser": "create-account",
    **dict.fromkeys(("AttachUserPolicy", "AddUserToGroup"), "add-to-group"),
}
_TEXTS = "written host src user session program action operation subject detail".split()
_SCHEMA = pl.Schema(
    {
        **dict.fromkeys((*_TEXTS, "channel", "fields", "method", "event"), pl.String),
        "success": pl.Boolean,
        **dict.fromkeys(("offset", "line"), pl.Int64),
    }
)


def is_cloudtrail(head: bytes) -> bool:
    return bool(_START.match(head) and (all(k.search(head) for k in _KEYS) or _EMPTY.match(head)))


def read_cloudtrail(opened: Opened, sink: Sink, chunk_bytes: int) -> None:
    for batch in _batches(opened, chunk_bytes):
        rows = pl.DataFrame(batch, _SCHEMA)
        rows = rows.with_columns(
            time=values.time(rows["written"]),
            src=values.address(pl.col("src")),  # AWS's own services give a name
            dst="host",
            file=pl.lit(opened.name),
        )
        rows = values.required(rows, {"time": ("written", "a time")}, opened.tally)
        opened.tally.records += len(rows)
        said = pl.concat_str(
            "operation",
            pl.lit("by ") + pl.col("user"),
            pl.lit("from ") + pl.col("src"),
            pl.when(pl.col("success").ne_missing(True)).then(pl.lit("failed")),
            separator=" ",
            ignore_nulls=True,
        )
        log = rows.with_columns(program="channel", message=said, repeats=1)
        sink(Table.LOG, conform(Table.LOG, log))
        is_login = pl.col("operation") == "signin:ConsoleLogin"
        sink(Table.ACTION, conform(Table.ACTION, rows.remove(is_login)))
        logins = rows.filter(is_login).with_columns(
            uid=pl.coalesce("event", pl.format("{}@{}", "file", "offset")),
            service=pl.lit("console"),
            client="program",
            success=pl.col("success").fill_null(False),
            failures=pl.col("success").ne_missing(True),
            error=pl.when(pl.col("success").ne_missing(True)).then(pl.lit("refused")),
        )
        sink(Table.AUTH, conform(Table.AUTH, logins))


def _batches(opened: Opened, chunk_bytes: int) -> Iterator[list[dict[str, Any]]]:
    batch = []
    for event, offset, line in objects_in(opened, "Records", chunk_bytes):
        event = _part(event, "detail") or event  # EventBridge wraps it
        if not isinstance(event.get("eventName"), str):
            opened.tally.skip(1, line, f"line {line:,}: not an event of CloudTrail")
            continue
        batch.append(_row(event) | {"offset": offset, "line": line})
        if len(batch) == _BATCH:
            yield batch
            batch = []
    if batch:
        yield batch


def _part(whole: dict[str, Any], *keys: str) -> dict[str, Any]:
    for key in keys:
        whole = part if isinstance(part := whole.get(key), dict) else {}
    return whole


def _text(value: object) -> str | None:
    """JSON may hold half of a surrogate pair, which no table can."""
    if value is None or value == "":
        return None
    text = value if isinstance(value, str) else json.dumps(value, separators=(",", ":"))
    return text if text.isascii() else text.encode(errors="replace").decode()


def _row(event: dict[str, Any]) -> dict[str, Any]:
    who, asked, name = (
        _part(event, "userIdentity"),
        _part(event, "requestParameters"),
        event["eventName"],
    )
    action = _ACTIONS.get(name, "call")
    subject = next((asked[key] for key in _SUBJECTS if asked.get(key)), None)
    detail: object = asked or None
    if name in _PARAMETERS and asked.get("withDecryption"):
        action = "read-secret"
    elif action == "read-data" and "key" in asked:
        subject = f"{subject}/{asked['key']}"
    elif action == "add-to-group":
        detail = str(asked.get("policyArn") or asked.get("groupName")).rpartition("/")[2]
    # Only a refusal is a failure of the caller's rights; a call may also just go wrong.
    error = event.get("errorCode")
    success = True if not error else False if _DENIED.search(str(error)) else None
    if name == "ConsoleLogin":
        success = _part(event, "responseElements").get(name) == "Success"
    role = _part(who, "sessionContext", "sessionIssuer").get("userName")
    arn = str(who.get("arn") or "").split("/")
    is_role = who.get("type") == "AssumedRole" and len(arn) == 3
    user = "root" if who.get("type") == "Root" else who.get("userName") or role
    if is_role:  # people who share a role through single sign-on are told apart by the session
        user = arn[2] if "@" in arn[2] or arn[1].startswith("AWSReservedSSO_") else arn[1]
    has_mfa = _part(event, "additionalEventData").get("MFAUsed") == "Yes"
    source = str(event.get("eventSource"))
    texts = {
        "written": event.get("eventTime"),
        "host": f"aws-{event.get('recipientAccountId') or who.get('accountId') or 'account'}",
        # Through a VPC endpoint the address is one of that VPC, and says nothing of where.
        "src": None if event.get("vpcEndpointId") else event.get("sourceIPAddress"),
        "user": None if user == "HIDDEN_DUE_TO_SECURITY_REASONS" else user,
        "session": f"{arn[2]} {who.get('accessKeyId')}" if is_role else who.get("accessKeyId"),
        "program": event.get("userAgent"),
        "action": action,
        "operation": f"{source.partition('.')[0]}:{name}",
        "subject": subject,
        "detail": detail,
        "channel": source,
        "fields": event,
        "method": "mfa" if has_mfa else "federated" if is_role else "password",
        "event": event.get("eventID"),
    }
    return {key: _text(value) for key, value in texts.items()} | {"success": success}
