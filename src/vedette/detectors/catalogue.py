"""All detectors, and running them as the settings say."""

from concurrent.futures import ThreadPoolExecutor
from dataclasses import fields

from vedette.detectors.account_hopping import AccountHopping
from vedette.detectors.admin_fan_out import AdminFanOut
from vedette.detectors.anomaly import Anomaly
from vedette.detectors.arp_spoof import ArpSpoof
from vedette.detectors.arp_sweep import ArpSweep
from vedette.detectors.beacon import Beacon
from vedette.detectors.cleared_log import ClearedLog
from vedette.detectors.cloud_behaviour import CloudBehaviour
from vedette.detectors.data_access import DataAccess
from vedette.detectors.detector import Context, Detector
from vedette.detectors.dga import Dga
from vedette.detectors.directory_replication import DirectoryReplication
from vedette.detectors.dns_tunnel import DnsTunnel
from vedette.detectors.flow_model import FlowModel
from vedette.detectors.host_behaviour import HostBehaviour
from vedette.detectors.host_sweep import HostSweep
from vedette.detectors.icmp_flood import IcmpFlood
from vedette.detectors.icmp_tunnel import IcmpTunnel
from vedette.detectors.impossible_travel import ImpossibleTravel
from vedette.detectors.intel import Intel
from vedette.detectors.kerberoasting import Kerberoasting
from vedette.detectors.log_anomaly import LogAnomaly
from vedette.detectors.log_model import LogModel
from vedette.detectors.long_queries import LongQueries
from vedette.detectors.password_guessing import PasswordGuessing
from vedette.detectors.port_scan import PortScan
from vedette.detectors.privileged_account import PrivilegedAccount
from vedette.detectors.protocol_scan import ProtocolScan
from vedette.detectors.reflection import Reflection
from vedette.detectors.remote_execution import RemoteExecution
from vedette.detectors.repeated_logins import RepeatedLogins
from vedette.detectors.sensor_alert import SensorAlert
from vedette.detectors.sigma import Sigma
from vedette.detectors.slow_guessing import SlowGuessing
from vedette.detectors.slow_http import SlowHttp
from vedette.detectors.stolen_key import StolenKey
from vedette.detectors.suricata_rule import SuricataRule
from vedette.detectors.syn_flood import SynFlood
from vedette.detectors.udp_flood import UdpFlood
from vedette.detectors.unusual_login import UnusualLogin
from vedette.detectors.upload import Upload
from vedette.detectors.user_model import UserModel
from vedette.detectors.web_injection import WebInjection
from vedette.detectors.web_logins import WebLogins
from vedette.detectors.web_scan import WebScan
from vedette.detectors.web_shell import WebShell
from vedette.detectors.winrm_shell import WinrmShell
from vedette.detectors.zerologon import Zerologon
from vedette.errors import SettingsError
from vedette.events.store import Events
from vedette.progress import Progress
from vedette.results import Finding
from vedette.settings import Settings

_AT_ONCE = 2  # each holds its own rows in memory

DETECTORS: dict[str, type[Detector]] = {
    detector.id: detector
    for detector in (
        *(PortScan, ProtocolScan, HostSweep, ArpSweep),
        *(SynFlood, UdpFlood, IcmpFlood, Reflection, SlowHttp),
        *(PasswordGuessing, RepeatedLogins, ArpSpoof),
        *(SlowGuessing, UnusualLogin, ImpossibleTravel, AccountHopping, PrivilegedAccount),
        *(ClearedLog, HostBehaviour, CloudBehaviour, StolenKey, DataAccess),
        *(RemoteExecution, WinrmShell, AdminFanOut, DirectoryReplication, Zerologon, Kerberoasting),
        *(Beacon, Dga, DnsTunnel, LongQueries, Upload, IcmpTunnel),
        *(WebScan, WebInjection, WebShell, WebLogins),
        *(SensorAlert, SuricataRule, Sigma, Intel),
        *(Anomaly, FlowModel, UserModel, LogAnomaly, LogModel),
    )
}


def configured(settings: Settings) -> list[Detector]:
    for name in (*settings.disabled, *settings.thresholds):
        if name not in DETECTORS:
            raise SettingsError(f"no detector is called {name}; there are {', '.join(DETECTORS)}")
    for name, values in settings.thresholds.items():
        known = [field.name for field in fields(DETECTORS[name])]
        if unknown := sorted(set(values) - set(known)):
            raise SettingsError(f"{name} has no threshold {unknown[0]}; it has {', '.join(known)}")
    return [
        detector(**settings.thresholds.get(name, {}))
        for name, detector in DETECTORS.items()
        if name not in settings.disabled
    ]


def run(
    detectors: list[Detector], events: Events, context: Context, progress: Progress
) -> list[Finding]:
    progress.stage("Detecting", len(detectors))
    findings: list[Finding] = []

    def detect(detector: Detector) -> list[Finding]:
        return list(detector.detect({table: events[table] for table in detector.tables}, context))

    # Polars lets go of the interpreter, so a second detector fills the gaps of the first.
    pool = ThreadPoolExecutor(_AT_ONCE)
    try:
        for found in pool.map(detect, sorted(detectors, key=_is_quick)):
            findings += found
            progress.advance(1)
    finally:
        pool.shutdown(cancel_futures=True)
    return findings


def _is_quick(detector: Detector) -> bool:
    """Models, rules and long lists take longest, so they start first."""
    return not isinstance(detector, FlowModel | Sigma | Intel)
