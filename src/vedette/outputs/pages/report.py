"""A scan as one HTML file, which loads nothing, runs nothing and stays small enough to send."""

import base64
import hashlib
import re
from collections import Counter
from collections.abc import Callable
from functools import cache

import jinja2
from markupsafe import Markup

import vedette
from vedette.case.behind import Behind
from vedette.incidents.parties import is_alarm
from vedette.outputs.pages import rendering
from vedette.outputs.pages.proof import MOST_EVENTS, proof_of
from vedette.outputs.pages.story import Story, story_of, timeline_of
from vedette.outputs.pages.text import without_secrets
from vedette.results import Finding, Report, Severity, Verdict

MOST_STORIES, MOST_FINDINGS, MOST_PROOFS, MOST_LISTED = 25, 12, 100, 500


def report_page(report: Report, events_behind: Callable[[Finding, int], Behind]) -> str:
    standing = [each for each in report.incidents if each.verdict != Verdict.FALSE]
    alarming = [each for each in standing if each.asks_at(Severity.MEDIUM)]
    stories = [story_of(each, MOST_FINDINGS) for each in standing[:MOST_STORIES]]
    told = {each.incident.id for each in stories}
    style = rendering.stylesheet()
    page = _template().render(
        report=report,
        alarming=alarming,
        counts=Counter(each.severity for each in standing),
        marked_false=len(report.incidents) - len(standing),
        stories=stories,
        timeline=stories
        and timeline_of([each.incident for each in stories], "#incident-{}".format),
        proofs={f.id: proof_of(f, events_behind(f, MOST_EVENTS)) for f in _proven(stories)},
        others=[each for each in report.incidents if each.id not in told],
        most_listed=MOST_LISTED,
        version=vedette.__version__,
        style=Markup(style),
        style_hash=Markup(base64.b64encode(hashlib.sha256(style.encode()).digest()).decode()),
    )
    head, end, body = page.partition("</style>")
    return head + end + re.sub(r"\n\s+", "\n", body)


def _proven(stories: list[Story]) -> list[Finding]:
    """Each story's worst finding, then the other alarms, then the rest, while there is room."""
    leads = {max(story.told, key=lambda each: each.severity.rank).id for story in stories}
    told = [finding for story in stories for finding in story.told]
    return sorted(told, key=lambda each: (each.id not in leads, not is_alarm(each)))[:MOST_PROOFS]


@cache
def _template() -> jinja2.Template:
    return rendering.environment(without_secrets).get_template("report.html")
