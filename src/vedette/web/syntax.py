"""The cheap test before the model: text with no syntax in it cannot inject anything.

The patterns mean the same to Python and to Polars, and match before decoding as well as after.
"""

import re

_GAP, _SLASH, _COLON = r"(?:[ +]|%20)", r"(?:/|%2f)", r"(?::|%3a)"
_PROGRAMS = "ping|cat|ls|dir|wget|curl|nc|sleep|echo|uname|netstat|rm|net|type|nslookup|sh|exe"
_PHRASES = "|".join(
    [
        rf"\.\.|{_SLASH}(?:\.{_SLASH}|\*|{_SLASH}{_SLASH})|0x(?:2e|2f|5c)",
        rf"(?:etc|bin|proc|windows|winnt|var{_SLASH}log){_SLASH}|\.ini|web-inf|inetpub|global\.asa",
        rf"(?:php|file|expect|phar|script){_COLON}|data{_COLON}text|document\.cookie",
        rf"--(?:{_GAP}|$|&)|(?:&|%26)(?:&|%26|{_GAP})|(?:union|select|waitfor){_GAP}",
        rf"{_GAP}(?:or|and|having|where){_GAP}[a-z0-9_.-]{{1,30}}{_GAP}?(?:=|%3d|like)",
        rf"{_GAP}by{_GAP}[0-9]",
        rf"(?:{_PROGRAMS}){_GAP}(?:-|{_SLASH}|[0-9]|c{_COLON}|http|user)",
    ]
)
_MARKS = r"""['"<>;|`(){}\\$\x00-\x1f]"""
# The escapes of anything but letters beyond ASCII and the separators of ordinary URLs.
_ENCODED = (
    r"%(?:[01][0-9a-f]|2[2-57-9ade]|3[0-9bce]|4[1-9a-f]|5[0-9acf]|[67][0-9a-f]|u|c[01]|e0%8|ef%b)"
    r"|&#|[\uff01-\uff5e]"
)
IN_RAW_TEXT = f"(?i){_MARKS}|{_PHRASES}|{_ENCODED}"
# Brackets and semicolons are the grammar of headers themselves.
IN_RAW_HEADER = (
    r"""(?i)['<`{]|\$\(|\.\.[/\\]|\|\||&&|%(?:2[57]|3c|60|7b|2e%2e|00|0a)|"[ +)>]|"""
    rf"(?:select|sleep|union|waitfor)(?:{_GAP}|\(|%28)|(?:etc|bin){_SLASH}|"
    rf"[;|]{_GAP}?(?:{_PROGRAMS}){_GAP}|{_GAP}(?:or|and){_GAP}[0-9]+(?:=|%3d)"
)
# A browser escapes these, so such a referrer is only the address of some other page.
PLAIN_REFERRER = r"""^[a-zA-Z-]+://[^ "'<>`{]*$"""

_has_mark, _has_phrase = re.compile(_MARKS).search, re.compile(_PHRASES).search


def has_syntax(decoded: str) -> bool:
    return not decoded.isalnum() and bool(_has_mark(decoded) or _has_phrase(decoded.lower()))
