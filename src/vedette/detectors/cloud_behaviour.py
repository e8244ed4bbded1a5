from collections.abc import Sequence
from dataclasses import dataclass

import polars as pl

from vedette.detectors.detector import (
    CREDENTIAL_ACCESS,
    DEFENSE_EVASION,
    DISCOVERY,
    EXECUTION,
    EXFILTRATION,
    PERSISTENCE,
)
from vedette.detectors.episodes import Episode
from vedette.detectors.signs import Sign, SignDetector, has
from vedette.events.store import Events
from vedette.events.tables import Table
from vedette.phrases import listing
from vedette.results import Severity

_LOW, _MEDIUM = Severity.LOW, Severity.MEDIUM
_CALLS = ("call", "read-secret")
_SWEEP = 10  # an administrator looks at one machine's, or a few


@dataclass(frozen=True)
class CloudBehaviour(SignDetector):
    """CloudTrail shows [a call that intruders make](accounts.md#signs-in-the-cloud).

    The signs are of stopping the trail, sharing disks with other accounts, gathering secrets, and
    making ways back in. An attempt that was denied counts too.
    """

    id = "cloud-behaviour"
    kind = "cloud-behaviour"
    tactic = DEFENSE_EVASION
    techniques = ()
    harmless = "Building or taking down an environment, and sharing with your own other accounts."
    advice = "Ask the identity's owner. If it was not them, revoke its keys and undo the changes."

    def actions(self, events: Events) -> pl.LazyFrame:
        calls = events[Table.ACTION].filter(pl.col("action").is_in(_CALLS)).drop_nulls("user")
        return calls.with_columns(actor="user", program=pl.lit(None, pl.String))

    def account_of(self, episode: Episode) -> str:
        subjects = listing(episode["subjects"], 2, episode["subject_count"])
        return f"Called {listing(episode['operations'])}{f' on {subjects}' if subjects else ''}"

    def signs(self) -> Sequence[Sign]:
        def call(names: str, asking: str = "") -> pl.Expr:
            is_named = has("operation", rf":(?:{names})[0-9v_]*$")
            return is_named & has("detail", asking) if asking else is_named

        owner = pl.col("host").str.strip_prefix("aws-")
        named = pl.col("detail").str.extract_all(r"arn:aws:iam::\d{12}")
        trusts_another = (
            named.list.set_difference(pl.concat_list("arn:aws:iam::" + owner)).list.len() > 0
        )
        is_for_another = pl.col("subject") != pl.col("user")
        is_open = r'"(?:cidrIp|cidrIpv6)":"(?:0\.0\.0\.0|::)/0"'
        # fmt: off
        signs = (
            ("stopped logging or detection", DEFENSE_EVASION, "T1562.008", _MEDIUM, 1,
             call("StopLogging|DeleteTrail|DeleteFlowLogs|DeleteDetector|StopConfigurationRecorder"
                  "|DeleteConfigurationRecorder|DisableSecurityHub|DeleteEventDataStore")
             | call("PutEventSelectors", '"includeManagementEvents":false')
             | call("UpdateDetector", '"enable":false')),
            ("took the account out of its organisation", DEFENSE_EVASION, "T1666", _MEDIUM, 1,
             call("LeaveOrganization")),
            ("set stored objects to expire in a day", DEFENSE_EVASION, "T1485.001", _LOW, 1,
             call("PutBucketLifecycle", r'"Expiration":\{"Days":1\}')),
            ("shared a disk or database with others", EXFILTRATION, "T1537", _MEDIUM, 1,
             call("Modify(?:Snapshot|Image|DBSnapshot|DBClusterSnapshot)Attribute",
                  '"(?:add|valuesToAdd)":')),
            ("opened a bucket to others", EXFILTRATION, "T1537", _MEDIUM, 1,
             (call("PutBucketPolicy", "Allow") & trusts_another)
             | call("PutBucketAcl", "AllUsers|public-read")),
            ("asked for many machines' passwords", CREDENTIAL_ACCESS, "T1552", _MEDIUM, _SWEEP,
             call("GetPasswordData")),
            ("read many machines' start-up scripts", DISCOVERY, "T1580", _MEDIUM, _SWEEP,
             call("DescribeInstanceAttribute", '"userData"')),
            ("read many secrets", CREDENTIAL_ACCESS, "T1555.006", _LOW, _SWEEP,
             pl.col("action") == "read-secret"),
            ("let another account take a role", PERSISTENCE, "T1098.003", _MEDIUM, 1,
             call("UpdateAssumeRolePolicy|CreateRole") & trusts_another),
            ("let anyone call a function", PERSISTENCE, "T1098", _MEDIUM, 1,
             call("AddPermission", r'"principal":"\*"')),
            ("made credentials for another identity", PERSISTENCE, "T1098.001", _LOW, 1,
             (call("CreateAccessKey|(?:Create|Update)LoginProfile") & is_for_another)
             | call("CreateTrustAnchor")),
            ("opened a login port to the internet", PERSISTENCE, "T1562.007", _MEDIUM, 1,
             call("AuthorizeSecurityGroupIngress", is_open)
             & has("detail", r'"fromPort":(?:22|3389)\b')),
            ("changed what a machine runs at start", EXECUTION, "T1059.009", _LOW, 1,
             call("ModifyInstanceAttribute", '"userData"')),
            ("ran commands on machines", EXECUTION, "T1651", _LOW, 1, call("SendCommand")),
        )
        # fmt: on
        return [
            Sign(words, tactic, technique, severity, _CALLS, holds, least)
            for words, tactic, technique, severity, least, holds in signs
        ]
