"""Reads the options of a rule that say what must be in which buffer."""

import re

from vedette.rules.suricata.buffers import MODIFIERS, PAYLOAD, REPEATED, STICKY, TRANSFORMS, Buffer
from vedette.rules.suricata.expressions import expression
from vedette.rules.suricata.numbers import NUMBER_KEYWORDS, amount, number_step
from vedette.rules.suricata.ranges import compared
from vedette.rules.suricata.steps import Base64, Content, DataAt, Size, Step, prepare
from vedette.rules.suricata.syntax import Unusable, content_bytes, negation, number, unquoted, words

# Snort 3 writes a content's modifiers after commas: content:"GET", depth 3, nocase
_WITH_MODIFIERS = re.compile(r'(!?\s*"(?:[^"\\]|\\.)*+")\s*,(.*)', re.S)
_OF_A_CONTENT = "nocase offset depth distance within startswith endswith fast_pattern".split()
_TLS_VERSIONS = {f"1.{minor}": 0x0301 + minor for minor in range(4)}
_WITHOUT_EFFECT = ("rawbytes", "fast_pattern_offset", "fast_pattern_length")


def is_snort3(options: list[tuple[str, str]]) -> bool:
    """There, http_uri and its like come before their contents."""
    first = next((name for name, _ in options if name in (*MODIFIERS, "content")), None)
    return first in MODIFIERS or any(
        name == "service" or (name == "content" and _WITH_MODIFIERS.fullmatch(value))
        for name, value in options
    )


class PayloadOptions:
    def __init__(self, is_snort3: bool) -> None:
        self._sticky = STICKY | MODIFIERS if is_snort3 else STICKY
        self._buffer = Buffer(PAYLOAD)
        self._decoded: Base64 | None = None  # while base64_data is the buffer
        self._steps: dict[Buffer, list[Step]] = {}
        self._content: tuple[Content, list[Step]] | None = None  # the last, and where it is
        self._anchor: list[Step] | None = None  # where the last content or expression is
        self._names: set[str] = set()

    def take(self, name: str, value: str) -> bool:
        """Return whether the option is one of these."""
        if name in ("content", "uricontent"):
            self._add_content(value, Buffer("http.uri") if name == "uricontent" else None)
        elif name in _OF_A_CONTENT:
            self._modify(name, value)
        elif name in self._sticky or name in MODIFIERS:
            self._choose(name, value)
        elif name in TRANSFORMS:
            if self._buffer.name == PAYLOAD or self._decoded:
                raise Unusable(f"{name} must come after the name of a buffer")
            self._buffer = self._buffer._replace(transforms=(*self._buffer.transforms, name))
        elif name == "pcre":
            step, buffer = expression(value)
            is_elsewhere = buffer and buffer != self._buffer.name
            self._anchor = self._list(Buffer(buffer) if buffer and is_elsewhere else None)
            self._anchor.append(step)
        elif name in NUMBER_KEYWORDS:
            self._add(number_step(name, value, self._names))
        elif name == "isdataat":
            self._add_data_at(value)
        elif name in ("bsize", "bufferlen"):
            self._list().insert(0, Size(compared(value)))
        elif name == "urilen":
            buffer = "http.uri.raw" if "raw" in words(value) else "http.uri"
            self._list(Buffer(buffer)).insert(0, Size(compared(words(value)[0])))
        elif name == "tls.version":
            code = _TLS_VERSIONS.get(value := value.strip('"')) or number(value)
            self._list(Buffer(name)).append(Content((code & 0xFFFF).to_bytes(2)))
        elif name in ("base64_decode", "base64_data"):
            self._decode(name, value)
        else:
            return name in _WITHOUT_EFFECT
        return True

    def inspections(self) -> dict[Buffer, list[Step]]:
        for steps in self._steps.values():
            prepare(steps)
        return {buffer: steps for buffer, steps in self._steps.items() if steps}

    def _list(self, buffer: Buffer | None = None) -> list[Step]:
        if self._decoded and not buffer:
            return self._decoded.steps
        return self._steps.setdefault(buffer or self._buffer, [])

    def _add(self, step: Step) -> None:
        """A relative step follows the last search into the buffer that a modifier or flag named."""
        follows = step.is_relative and self._buffer.name == PAYLOAD and not self._decoded
        (self._anchor if follows and self._anchor else self._list()).append(step)

    def _add_content(self, value: str, buffer: Buffer | None) -> None:
        parts = _WITH_MODIFIERS.fullmatch(value)
        is_negated, text = negation(parts[1] if parts else value)
        content = Content(content_bytes(unquoted(text)), is_negated=is_negated)
        self._content = content, self._list(buffer)
        self._anchor = self._content[1]
        self._anchor.append(content)
        for modifier in words(parts[2]) if parts else ():
            name, _, argument = modifier.partition(" ")
            if name not in (*_OF_A_CONTENT, *_WITHOUT_EFFECT):
                raise Unusable(f"content has no modifier {name}", f"keyword {name}")
            self.take(name, argument.strip())

    def _add_data_at(self, value: str) -> None:
        is_negated, position = negation(words(value)[0])
        place, is_relative = amount(position, self._names), "relative" in words(value)
        if unknown := set(words(value)[1:]) - {"relative", "rawbytes"}:
            raise Unusable(f"isdataat has no option {min(unknown)[:40]!r}")
        content, steps = self._content or (None, [])
        if (
            is_negated
            and is_relative
            and place == 1
            and content
            and steps is self._anchor
            and steps[-1] is content
        ):
            content.ends_buffer = True  # the older spelling of endswith, after a negation too
        else:
            self._add(DataAt(place, is_negated=is_negated, is_relative=is_relative))

    def _last_content(self, name: str) -> tuple[Content, list[Step]]:
        if not self._content:
            raise Unusable(f"{name} needs a content before it")
        return self._content

    def _modify(self, name: str, value: str) -> None:
        content, _ = self._last_content(name)
        if name == "nocase":
            content.text, content.ignores_case = content.text.lower(), True
        elif name == "startswith":
            content.depth = len(content.text)
        elif name == "endswith":
            content.ends_buffer = True
        elif name == "fast_pattern":
            content.is_fast = True
        else:
            setattr(content, name, size := amount(value.strip('"'), self._names))
            content.is_relative |= name in ("distance", "within")
            if name in ("depth", "within") and isinstance(size, int) and size < len(content.text):
                raise Unusable(f"{name} is less than the length of its content")
        if content.is_relative and (content.depth or content.offset):
            raise Unusable("a content cannot have both depth or offset and distance or within")

    def _choose(self, name: str, value: str) -> None:
        if value:
            raise Unusable(f"{name} with an argument", f"{name} with an argument")
        if name in self._sticky:
            mention = len(self._steps) if self._sticky[name] in REPEATED else 0
            self._buffer, self._decoded = Buffer(self._sticky[name], (), mention), None
            return
        content, steps = self._last_content(name)
        steps[:] = [step for step in steps if step is not content]
        self._content = content, self._list(Buffer(MODIFIERS[name]))
        self._anchor = self._content[1]
        self._anchor.append(content)

    def _decode(self, name: str, value: str) -> None:
        if name == "base64_data":
            steps = [step for steps in self._steps.values() for step in steps]
            self._decoded = next((step for step in steps if isinstance(step, Base64)), None)
            if not self._decoded:
                raise Unusable("base64_data needs base64_decode before it")
            return
        given = dict(word.partition(" ")[::2] for word in words(value) if word)
        if unknown := set(given) - {"bytes", "offset", "relative"}:
            raise Unusable(f"base64_decode with {min(unknown)!r}", f"{name} {min(unknown)}")
        size, offset = (number(given.get(each, "0").strip()) for each in ("bytes", "offset"))
        self._add(Base64(size, offset, is_relative="relative" in given))
