"""Bodies and headers from captures and Zeek, and the secrets that must not come with them."""

import time

import pytest
from hypothesis import given
from hypothesis import strategies as st
from visits import line, post

from vedette.demo.payloads import http_response
from vedette.demo.traffic import Traffic
from vedette.web import fields, secrets
from vedette.web.decoding import decoded, escaped

CHUNKED = b"POST / HTTP/1.1\r\nTransfer-Encoding: chunked\r\n\r\n4\r\na=bc\r\n3\r\n&d=\r\n0\r\n\r\n"
SECRET = "Tr0ub4dor'3"


def requests(scan, *segments, **settings):
    traffic = Traffic()
    connection = traffic.connection(0, "10.0.0.5", "10.0.0.8", 80)
    for segment in segments[:-1]:
        connection.exchange(segment, b"")
    connection.exchange(segments[-1], http_response(b"ok"))
    connection.close()
    return scan(traffic, **settings).events("http")


@given(
    st.sampled_from([post("a=bc&d="), CHUNKED]), st.integers(1, 45), st.sampled_from([90, 1 << 20])
)
def test_a_body_is_the_same_however_it_is_cut(scan, request_, back, chunk_bytes):
    rows = requests(scan, request_[:-back], request_[-back:], chunk_bytes=chunk_bytes)
    assert rows.select("body", "status").rows() == [("a=bc&d=", 200)]


def test_only_the_start_of_text_is_kept_and_each_body_goes_with_its_request(scan):
    rows = requests(scan, post("a" * 9000) + post("\0\1binary") + post("b=1"))
    assert rows["body"].to_list() == ["a" * 4096, None, "b=1"]


def test_only_headers_with_syntax_are_kept_and_no_session(scan):
    headers = (
        "Accept: text/html, */*;q=0.8\r\nAuthorization: Bearer a'b\r\nX-Api-Key: k'k\r\n"
        "Cookie: PHPSESSID=abc'123; a=0f1e2d3c4b5a69780f1e; id=1' or 2\r\nX-Note: <b>\r\n"
    )
    assert (
        requests(scan, post("", headers=headers))["headers"][0] == "Cookie: id=1' or 2\nX-Note: <b>"
    )


@pytest.mark.parametrize(
    "body",
    [
        f"user=ann&password={SECRET}&go=1",
        f"user%5Bname%5D=ann&user%5BnewPassword2%5D={SECRET}",
        f'{{"user": "ann", "pwd": "x\\"{SECRET}"}}',
        f'{{"user": "ann",\n "access_token":\n "{SECRET}',
        f'{{"q": "{{\\"ann\\":1,\\"pass\\":\\"{SECRET}\\"}}"}}',
        f"d=%7B%22ann%22%3A1%2C%22password%22%3A%22{SECRET}%22%7D",
        f'<a:Login><a:User>ann</a:User><a:Password Type="t">{SECRET}</a:Password></a:Login>',
        f"<methodCall><methodName>ann</methodName><value><string>{SECRET}</string></value>",
        f'--ann\r\nContent-Disposition: form-data; name="pass"\r\n\r\n{SECRET}\r\n--ann--',
    ],
)
def test_passwords_are_withheld(scan, logs, body):
    logs.request(0, "10.0.0.5", "10.0.0.8", "shop.example", method="POST", post_body=body)
    for rows in (requests(scan, post(body)), scan(logs).events("http")):
        assert "ann" in rows["body"][0]
        assert "ub4" not in rows["body"][0]


@pytest.mark.parametrize(
    "text",
    [
        "%3Cb",
        "%25253cb",
        "%u003cb",
        "&lt;b",
        "&#x0003c;b",
        "%26%2360b",
        r"\u003cb",
        "%c0%bcb",
        "%EF%BC%9Cb",
    ],
)
def test_each_encoding_is_undone(text):
    assert decoded(text).replace("&#60b", "<b") == "<b"


PIECES = [
    '"',
    "\\",
    "%",
    "%u",
    "d800",
    "&#",
    "9" * 9,
    "=",
    "&",
    "{",
    "[",
    "<?xml ",
    ">",
    "--",
    "\r\n",
    "pass",
    ":",
    "é",
]


@given(st.lists(st.sampled_from(PIECES), max_size=12).map("".join))
def test_any_text_is_cut_up_quickly(piece):
    start = time.process_time()
    for opening in ("", '{"a":', "<?xml ", "a="):
        text = escaped((opening + piece * 4096).encode()[:4096])
        assert len(secrets.body_without_secrets(text)) == len(text)
        secrets.headers_without_secrets(f"Cookie: {text}")
        for cut in fields.OF_COLUMN.values():
            assert all(field.value.encode() is not None for field in cut(text))
    assert time.process_time() - start < 1


MARKUP = "<svg><a href=javascript:go()>"


@pytest.mark.parametrize(
    "body",
    [
        *(
            f"{name}={MARKUP}"
            for name in "postcode country_code sortKey card_title assessment bypass code".split()
        ),
        f'{{"title": "Error code: 5", "comment": "{MARKUP}"}}',
        f'{{"title": "password: {SECRET}", "comment": "{MARKUP}"}}',
        f'{{"next": "/a?token={SECRET}", "comment": "{MARKUP}"}}',
        f"{{'password': 'Tr0ub4dor', 'comment': '{MARKUP}'}}",
        f"title=password:{SECRET}&comment={MARKUP}",
        f"<a><b>password: {SECRET}</b><![CDATA[{MARKUP}]]></a>",
        *(
            f"{name}={SECRET}&a={MARKUP}"
            for name in ("apiKey", "userpass", "u%5Bpin%5D", "JSESSIONID")
        ),
        *(f"{name}=Tr0ub4dor&a={MARKUP}" for name in ("code", "stripe_key", "session_data")),
    ],
)
def test_only_the_secret_is_withheld(body):
    kept = secrets.body_without_secrets(body)
    assert MARKUP in kept
    assert "ub4" not in kept


def test_tokens_in_urls_are_withheld_and_payloads_in_their_place_are_not(scan):
    url = "/a?api_key=k_live_0123&access_token=abcdefgh.ij-k%3D&token=1+or+1=1&zipcode=12345678"
    rows = scan(line(0, url, referrer=f"https://a.example{url}")).events("http")
    kept = "/a?api_key=********&access_token=********&token=1+or+1=1&zipcode=12345678"
    assert rows.select("uri", "referrer").row(0) == (kept, f"https://a.example{kept}")
