import pytest
from sites import DAY, DESKS, HOUR, Logs, alarms

from vedette.demo import payloads

VICTIM, CONTROLLER, DEVICE = DESKS[0], "203.0.113.80", "10.0.0.60"


def only_beacon(result):
    (finding,) = alarms(result)
    assert (finding.kind, finding.sources) == ("beacon", [VICTIM])
    return finding


@pytest.mark.parametrize("evidence", ["flows", "tls", "http", "all"])
@pytest.mark.parametrize(
    ("sleep", "jitter", "missed"),
    [(3, 0.6, 0), (5, 0, 0.3), (60, 0, 0), (60, 0.5, 0.1), (900, 0.2, 0.2), (2 * HOUR, 0.1, 0)],
)
def test_a_beacon_amid_an_office(scan, logs, evidence, sleep, jitter, missed):
    length, start = min(200 * sleep, 2 * DAY), max(2 * HOUR, 6 * sleep)
    logs.office(start + length, visits_an_hour=3)
    for time in logs.beat(start, length, sleep, jitter, missed):
        if evidence == "flows":
            logs.conn(time, VICTIM, CONTROLLER, sent=logs.random.randint(880, 930))
        elif evidence == "http":
            logs.request(time, VICTIM, CONTROLLER, "cdn.rare.example", "/pixel.gif")
        else:
            logs.https(time, VICTIM, CONTROLLER, "cdn.rare.example", with_flow=evidence == "all")
    finding = only_beacon(scan(logs))
    assert CONTROLLER in finding.targets
    assert finding.evidence["seconds_apart"] == pytest.approx(sleep, rel=0.2)


def test_a_lone_hosts_flows_are_enough(scan, logs):
    for time in logs.beat(0, 2 * HOUR, 60):
        logs.conn(time, VICTIM, CONTROLLER)
    assert only_beacon(scan(logs)).reason.startswith(
        "Made 120 connections to 443/tcp in 119 min, about 60 s apart, sending about 900 bytes"
    )


def test_a_public_host_is_known_for_the_sites_by_its_peers(scan, logs):
    logs.office(HOUR, desks=["198.51.100.7"], visits_an_hour=100)
    for time in logs.beat(0, HOUR, 10):
        logs.conn(time, "198.51.100.7", CONTROLLER)
        logs.conn(time, "203.0.113.9", "198.51.100.7", 1337, state="S0")  # a stranger knocks
    assert [f.sources for f in scan(logs).findings if f.kind == "beacon"] == [["198.51.100.7"]]


def test_refused_attempts_count_once_however_often_each_is_retried(scan, logs):
    for time in logs.beat(0, HOUR, 120):
        first = logs.conn(time, VICTIM, CONTROLLER, 4782, state="REJ")
        for retry in (0.6, 1.2):
            logs.conn(time + retry, VICTIM, CONTROLLER, 4782, state="REJ", like=first)
    finding = only_beacon(scan(logs))
    assert finding.reason.startswith("Made 30 attempts to 4782/tcp")


def test_a_changed_sleep_is_one_beacon(scan, logs):
    for time in (*logs.beat(0, 2 * HOUR, 60), *logs.beat(2 * HOUR, 600, 5)):
        logs.conn(time, VICTIM, CONTROLLER)
    assert only_beacon(scan(logs)).evidence["check_ins"] == 240


def test_a_channel_is_reported_once_with_all_its_aliases(scan, logs):
    names, addresses = (
        ["a.one.example", "b.two.example", "c.three.example"],
        ["203.0.113.81", CONTROLLER],
    )
    for n, time in enumerate(logs.beat(0, 2 * HOUR, 4)):
        logs.https(time, VICTIM, addresses[n % 2], names[n % 3])
    assert set(only_beacon(scan(logs)).targets) == {*names, *addresses}


def test_polling_inside_one_http_connection(scan, traffic):
    connection = traffic.connection(0, VICTIM, CONTROLLER, 80)
    request = payloads.http_request(CONTROLLER, "/news.php").replace(b"demo/1.0", b"Mozilla/5.0")
    for _ in range(25):
        connection.exchange(request, payloads.http_response(bytes(900)), pause=5)
    assert only_beacon(scan(traffic)).reason.startswith("Made 25 requests")


@pytest.mark.parametrize(("size", "is_beacon"), [(400, True), (30, False)])
def test_polling_inside_one_encrypted_connection_but_no_keep_alive(scan, traffic, size, is_beacon):
    connection = traffic.connection(0, VICTIM, CONTROLLER, 8443)
    for _ in range(150):
        record = payloads.tls_record(23, traffic.random.randbytes(size))
        connection.exchange(record, record, pause=traffic.random.uniform(4, 6))
    reasons = [finding.reason[:35] for finding in alarms(scan(traffic))]
    assert reasons == ["Made 150 bursts in one connection t"] * is_beacon


def test_through_a_proxy_the_name_is_the_destination(scan, logs):
    for desk in DESKS:
        logs.request(0, desk, "10.0.0.2", "a.example:443", "a.example:443", 3128, "CONNECT")
    for time in logs.beat(0, HOUR, 10):
        logs.request(time, VICTIM, "10.0.0.2", "c2.example:443", "c2.example:443", 3128, "CONNECT")
        logs.conn(time, VICTIM, "10.0.0.2", 3128)
    assert only_beacon(scan(logs)).targets == ["c2.example"]


def test_claiming_a_vendors_name_does_not_help(scan, logs):
    logs.office(4 * HOUR)
    for time in logs.beat(2 * HOUR, 2 * HOUR, 60, 0.2):
        logs.https(time, VICTIM, CONTROLLER, "update.microsoft.com")
    assert CONTROLLER in only_beacon(scan(logs)).targets


@pytest.mark.parametrize("port", [22, 53, 445])
def test_a_login_port_outside_hides_nothing(scan, logs, port):
    for time in logs.office(4 * HOUR).beat(2 * HOUR, 2 * HOUR, 60, 0.2):
        logs.conn(time, VICTIM, CONTROLLER, port)
    assert only_beacon(scan(logs)).evidence["port"] == port


def test_a_desktops_exact_timer_to_a_rare_name(scan, logs):
    for time in logs.office(4 * HOUR).beat(0, 4 * HOUR, 60):
        logs.visit(time, VICTIM, CONTROLLER, "cdn.rare.example")
    assert only_beacon(scan(logs)).targets[0] == "cdn.rare.example"


def test_three_infected_hosts_do_not_hide_each_other(scan, logs):
    logs.office(4 * HOUR)
    for desk in DESKS[:3]:
        for time in logs.beat(2 * HOUR, 2 * HOUR, 60, 0.2):
            logs.visit(time, desk, CONTROLLER, "cdn.rare.example")
    (incident,) = scan(logs).incidents
    assert (incident.severity, len(incident.findings)) == ("medium", 3)


def test_peer_to_peer_hours_ago_hides_nothing(scan, logs):
    for peer in range(1, 80):
        logs.conn(peer, VICTIM, f"198.51.100.{peer}", 10_000 + 97 * peer, proto="udp")
    for time in logs.beat(2 * HOUR, 2 * HOUR, 60):
        logs.conn(time, VICTIM, CONTROLLER, 4444)
    assert only_beacon(scan(logs)).targets == [CONTROLLER]


def retries_of_a_dead_server(logs):
    for time in logs.beat(0, 8 * HOUR, 300):
        logs.look_up(time - 0.1, VICTIM, "sync.gone.example", CONTROLLER)
        logs.conn(time, VICTIM, CONTROLLER, state="S0")


def a_mail_client(logs):
    for time in logs.beat(2 * HOUR, 4 * HOUR, 300):
        logs.look_up(time - 0.1, VICTIM, "imap.post.example", CONTROLLER)
        logs.conn(time, VICTIM, CONTROLLER, 993)


def a_dashboard_inside(logs):
    for time in logs.beat(2 * HOUR, HOUR, 15):
        logs.request(time, VICTIM, "10.0.0.9", "graphs.corp", "/api/q", port=3000)


def cloud_polling_with_jitter(logs):
    for time in logs.beat(0, 8 * HOUR, 600, 0.1):
        logs.visit(time, DEVICE, CONTROLLER, "api.lamps.example")


def tcp_retries(logs):
    for attempt in range(6):
        first = logs.conn(2 * HOUR + 130 * attempt, VICTIM, CONTROLLER, state="S0")
        for delay in (1, 3, 7, 15, 31, 63):
            logs.conn(2 * HOUR + 130 * attempt + delay, VICTIM, CONTROLLER, state="S0", like=first)


def ntp(logs):
    for time in logs.beat(0, 8 * HOUR, 64):
        logs.conn(time, VICTIM, CONTROLLER, 123, 48, 48, proto="udp")


def keep_alives(logs):
    first = None
    for time in logs.beat(2 * HOUR, 6 * HOUR, 310):
        first = logs.conn(time, VICTIM, CONTROLLER, 8883, 31, 31, like=first)


def update_checks(logs):
    for desk in DESKS[:5]:
        for time in logs.beat(3 * HOUR, 5 * HOUR, 600, 0.2):
            logs.visit(time, desk, CONTROLLER, "updates.editor.example")


def a_vendors_checks_from_one_host(logs):
    for time in logs.beat(3 * HOUR, 5 * HOUR, 20, 0.2):
        logs.visit(time, VICTIM, CONTROLLER, "settings-win.data.microsoft.com")


def cloud_polling(logs):
    for time in logs.beat(0, 8 * HOUR, 60):
        logs.visit(time, DEVICE, CONTROLLER, "api.lamps.example")


def cloud_polling_on_a_port_of_its_own(logs):
    for time in logs.beat(0, 8 * HOUR, 300):
        logs.conn(time, DEVICE, CONTROLLER, 8886)


def a_monitor(logs):
    for server in range(20, 26):
        for time in logs.beat(0, HOUR, 15):
            address = f"10.0.1.{server}"
            logs.conn(time, DEVICE, address, 9100)
            logs.request(
                time, DEVICE, address, f"{address}:9100", port=9100, user_agent="Prometheus"
            )


def a_video(logs):
    for time in logs.beat(3 * HOUR, HOUR, 4):
        logs.visit(time, VICTIM, CONTROLLER, "video.rare.example", received=90_000)


def a_page_that_refreshes_itself(logs):
    logs.look_up(3 * HOUR, VICTIM, "scores.example", CONTROLLER)
    for time in logs.beat(3 * HOUR, 2 * HOUR, 60):
        logs.request(time, VICTIM, CONTROLLER, "scores.example", referrer="http://scores.example/")


def peer_to_peer(logs):
    for peer in range(1, 80):
        logs.conn(3 * HOUR + peer, VICTIM, f"198.51.100.{peer}", 10_000 + 97 * peer, proto="udp")
    for time in logs.beat(3 * HOUR, 2 * HOUR, 60):
        logs.conn(time, VICTIM, CONTROLLER, 51413, state="REJ")


def random_visits(logs):
    for site in range(1, 60):
        for _ in range(12 + site):
            logs.conn(logs.random.uniform(2 * HOUR, 4 * HOUR), VICTIM, f"198.51.100.{site}")


@pytest.mark.parametrize(
    "look_alike",
    [
        *(tcp_retries, ntp, keep_alives, update_checks, a_vendors_checks_from_one_host),
        *(cloud_polling, cloud_polling_on_a_port_of_its_own, a_monitor, a_video),
        *(a_page_that_refreshes_itself, peer_to_peer, random_visits),
        *(retries_of_a_dead_server, a_mail_client, a_dashboard_inside, cloud_polling_with_jitter),
    ],
)
@pytest.mark.parametrize("in_an_office", [False, True])
def test_harmless_timers_stay_below_medium(scan, look_alike, in_an_office):
    logs = Logs().office(8 * HOUR, visits_an_hour=5) if in_an_office else Logs()
    look_alike(logs)
    assert alarms(scan(logs, disabled=())) == []
