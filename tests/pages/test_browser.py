"""The report and the console in Chromium."""

import re
import shutil
import subprocess
import sys
import threading
from http.server import BaseHTTPRequestHandler, HTTPServer
from urllib.parse import quote, urlsplit

import pytest
from consoles import HOSTILE, ask, running, write_hostile_case
from playwright.sync_api import expect, sync_playwright

import vedette
from vedette.case.likeness import suppression
from vedette.phrases import printable

CHROMIUM = shutil.which("chromium")
pytestmark = pytest.mark.skipif(not CHROMIUM, reason="Chromium is not installed")
expect.set_options(timeout=30_000)
PHONE = {"width": 375, "height": 800}


@pytest.fixture(scope="module")
def browser():
    with sync_playwright() as playwright:
        yield playwright.chromium.launch(executable_path=CHROMIUM)


@pytest.fixture
def page(browser):
    """It fails its test on a script's error, a breach of the policy, or a request to elsewhere."""
    page, complaints = browser.new_page(), []

    def noted(request):
        if request.url.startswith("http") and urlsplit(request.url).hostname != "127.0.0.1":
            complaints.append(request.url)

    page.on("pageerror", lambda error: complaints.append(error))
    page.on("console", lambda message: "Policy" in message.text and complaints.append(message.text))
    page.on("request", noted)
    yield page
    page.close()
    assert not complaints


def verdicts(case):
    return [each.verdict for each in vedette.Investigation(case).queue().incidents]


def press(page, *keys):
    page.wait_for_load_state()
    for key in keys:
        page.keyboard.press(key)


def fits(page):
    return page.evaluate("document.documentElement.scrollWidth <= innerWidth")


def test_triage_from_queue_to_verdict_by_keys(page, console, case):
    page.goto(console.link)
    rows = page.locator(".queue > li")
    assert console.token not in page.url + page.content() and rows.count() == 3
    press(page, "j", "j", "f")
    expect(rows).to_have_count(2)
    assert verdicts(case) == [None, "false", None]
    expect(page.locator(".selected")).to_contain_text("SYN flood")
    press(page, "u")
    expect(rows).to_have_count(3)
    press(page, "k", "k", "Enter")
    expect(page.locator("h1")).to_contain_text("203.0.113.66 broke into")
    expect(page.get_by_role("img", name="Ports tried, over time")).to_be_visible()
    press(page, "n")
    page.keyboard.type("for sure")  # none of these letters is taken for a command
    press(page, "Control+Enter")
    expect(page.locator("#notes")).to_contain_text("for sure")
    press(page, "r")
    expect(page.locator("h1")).to_contain_text("marked real")
    press(page, "j")
    expect(page.locator("h1")).to_contain_text("tried SSH passwords")
    press(page, "s")
    expect(page.locator(".rules")).to_contain_text("198.51.100.23")
    page.keyboard.type("Our audit\n")
    expect(page.locator("#toast")).to_contain_text("Suppressed")
    expect(page.locator("h1")).to_contain_text("suppressed")
    press(page, "q")
    expect(rows).to_have_count(1)
    expect(page.locator(".selected")).to_contain_text("SYN flood")
    assert verdicts(case) == ["real", None]

    page.locator(".queue a").click()
    press(page, "s")
    page.keyboard.type("By mistake\n")
    expect(page.locator("h1")).to_contain_text("suppressed")
    press(page, "u")
    expect(page.locator("h1")).not_to_contain_text("suppressed")

    page.get_by_role("link", name="Suppressions").click()
    expect(page.locator("#kept")).to_contain_text("Our audit")
    page.once("dialog", lambda dialog: dialog.accept())
    page.get_by_role("button", name="Remove").click()
    expect(page.locator("#kept")).to_contain_text("There are none")
    page.get_by_label("Who acts").fill("10.0.0.999")
    page.get_by_label("Why is it harmless?").fill("Typed wrong")
    page.get_by_role("button", name="Suppress").click()
    expect(page.get_by_role("alert")).to_contain_text("10.0.0.999")


def test_on_a_phone_from_filter_to_packets_host_and_pivot(page, console):
    page.set_viewport_size(PHONE)
    page.goto(console.link)
    page.locator("#kind-beacon").click()
    expect(page.locator(".queue > li")).to_have_count(1)
    assert fits(page)
    page.locator(".queue a").click()
    page.locator("details").first.scroll_into_view_if_needed()
    with page.expect_download() as download:
        page.get_by_role("link", name="Download packets").first.click()
    assert re.fullmatch(r"finding-\w+\.pcapng", download.value.suggested_filename)
    assert download.value.path().read_bytes()[:4] == b"\n\r\r\n" and fits(page)
    page.locator(".graph a", has_text="web-01").click()
    expect(page.locator("h1")).to_contain_text("10.0.0.20 web-01")
    assert fits(page)
    page.get_by_role("link", name="Search its events").click()
    page.get_by_title("Only table tls").click()
    expect(page.get_by_role("heading", name="120 events")).to_be_visible()
    assert fits(page)


def test_pages_follow_another_process_and_keep_what_is_typed(page, console, case, tmp_path):
    failure = "Failed password for root from 192.0.2.9"
    lines = (f"2024-06-01T10:00:{n:02}Z db sshd[7]: {failure} port 4{n} ssh2\n" for n in range(60))
    (tmp_path / "more.log").write_text("".join(lines))
    page.goto(console.link)
    page.get_by_label("Words").fill("half typed")
    subprocess.run(
        [sys.executable, "-m", "vedette", "scan", tmp_path / "more.log", "--case", case],
        check=True,
        capture_output=True,
    )
    expect(page.locator(".queue")).to_contain_text("192.0.2.9")
    expect(page.get_by_label("Words")).to_have_value("half typed")

    page.locator(".queue a").first.click()
    page.get_by_label("A note").fill("Half a tho")
    first = vedette.Investigation(case).queue().incidents[0]
    vedette.Investigation(case).add_note(first.id, "From a colleague")
    expect(page.locator("#notes")).to_contain_text("From a colleague")
    page.keyboard.type("ught")
    page.reload()
    expect(page.get_by_label("A note")).to_have_value("Half a thought")


def test_another_port_is_never_sent_the_cookie(page, console):
    heard = []

    class Neighbour(BaseHTTPRequestHandler):
        def do_GET(self):
            heard.append(str(self.headers))
            self.send_error(404)

    page.goto(console.url)
    expect(page.locator("h1")).to_have_text("This console needs its token")
    page.goto(console.link)
    root = urlsplit(page.url).path
    with HTTPServer(("127.0.0.1", 0), Neighbour) as server:
        threading.Thread(target=server.serve_forever, args=[0.05]).start()
        try:
            page.evaluate("to => location.assign(to)", f"http://127.0.0.1:{server.server_port}/")
            expect(page.locator("h1")).to_have_text("Error response")
        finally:
            page.goto(f"{console.url}/models")  # typed, with neither path nor token
            server.shutdown()
    assert heard and not any("Cookie" in each or root in each for each in heard)
    expect(page.locator("h1")).to_have_text("Models")


@pytest.fixture(scope="module")
def hostile(tmp_path_factory, scanned_demo):
    folder = tmp_path_factory.mktemp("hostile") / "<planted>"
    write_hostile_case(folder, vedette.open_case(scanned_demo).provenance.models[0].card)
    case = vedette.Investigation(folder)
    case.add_note("i1", HOSTILE)
    case.suppress(suppression(reason=HOSTILE, kind="flood"))
    return folder


def assert_is_text(page, own):
    """The evidence shows, spelled out, and made no element, attribute or foreign link."""
    page.evaluate("document.querySelectorAll('details').forEach(each => each.open = true)")
    assert page.locator("planted, [planted], img, [onerror], body script, body style").count() == 0
    shown = page.locator("body").text_content()
    assert printable(HOSTILE).split(r"\r\n")[0] in shown
    assert not re.search("[\u202e\x1b\x00]", page.content())
    links = page.eval_on_selector_all("[href]", "all => all.map(each => each.getAttribute('href'))")
    allowed = f"{own}|#|$|https://attack.mitre.org/techniques/T1046/$"
    assert [to for to in links if not re.match(allowed, to)] == []
    assert fits(page)


def test_hostile_evidence_stays_text_in_the_report(page, hostile, tmp_path):
    vedette.write_report(hostile, tmp_path / "r.html")
    page.set_viewport_size(PHONE)
    page.goto((tmp_path / "r.html").as_uri())
    assert_is_text(page, "#")
    assert page.locator(".proof figure").count() >= 3 and page.locator(".events").count() >= 3
    assert (
        page.evaluate("getComputedStyle(document.body).margin") == "0px"
    )  # the policy let the style in


def test_hostile_evidence_stays_text_in_the_console(page, hostile):
    name = quote(HOSTILE, safe="")
    with running(hostile) as console:
        page.set_viewport_size(PHONE | {"height": 30_000})  # so that every proof is fetched
        page.goto(console.link)
        root = page.url
        for path in (
            *("", "incidents/i1", "findings/f0", f"host?name={name}", f"account?name={name}"),
            *(
                "search",
                "suppressions",
                "evidence",
                "models",
                f"?kind={name}&text={name}&party={name}",
            ),
            *(f"?severity={name}", f"incidents/{quote(HOSTILE.replace('/', ''), safe='')}"),
        ):
            page.goto(root + path)
            expect(page.locator(".awaited")).to_have_count(0)
            if path.startswith(("?", "incidents/j")):
                assert page.locator("planted, [planted], img").count() == 0
            else:
                assert_is_text(page, f"{urlsplit(root).path}|/static/")
        page.goto(root + "search")
        page.locator(".facets a", has_text="javascript:").first.click()
        page.wait_for_url(re.compile("q="))
        assert page.locator(".event").count() > 0  # a pivot finds the very value that it shows
        page.goto(root)
        press(page, "j", "r")
        expect(page.locator("#toast")).to_contain_text("Marked real: javascript:planted()")
        assert page.locator("planted, [planted], img").count() == 0
        assert ask(console, "/api/incidents/i1").json["title"] == HOSTILE
