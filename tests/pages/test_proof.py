"""A proof agrees with its finding's sentence."""

from datetime import timedelta

import polars as pl
from consoles import START, finding

from vedette.case.behind import Behind
from vedette.events.tables import Table, conform
from vedette.outputs.pages.proof import proof_of


def behind(table, seconds, **columns):
    times = [START + timedelta(seconds=each) for each in seconds]
    rows = pl.DataFrame({"time": times, "file": "a", "offset": range(len(times))} | columns)
    return Behind({table: conform(Table(table), rows)}, {table: len(rows)})


def calls(operations, **columns):
    return behind("action", range(len(operations)), action="call", operation=operations, **columns)


def matched(count, *offsets, **evidence):
    records = [{"file": "a", "offset": each} for each in offsets]
    evidence |= {"count": count}
    return finding(kind="signature", detector="sigma", records=records, evidence=evidence)


def lanes(proof):
    return [(each.label, each.figure, each.series[0].tone) for each in proof.picture.lanes]


def test_a_rules_few_matches_are_not_lost_among_busier_events():
    busier = [f"Describe{letter}" for letter in "ABCDEFGHIJ"] * 9
    proof = proof_of(matched(5, 0, 1, 2), calls(["CreateRoute"] * 5 + busier))
    assert lanes(proof)[:2] == [("CreateRoute", "5", "main"), ("DescribeA", "9", "quiet")]
    assert proof.picture.note.startswith("The finding counts 5; the rest is")
    assert [row[1] for row in proof.sample.rows] == ["CreateRoute"] * 3


def test_matches_on_many_subjects_share_a_lane():
    rows = calls(["GetPasswordData"] * 6 + ["AssumeRole"], subject=list("abcdefg"))
    assert lanes(proof_of(matched(6, 0, 1, 2), rows)) == [
        ("GetPasswordData", "6", "main"),
        ("AssumeRole", "1", "quiet"),
    ]


def test_a_finding_that_points_at_all_its_events_shows_no_others():
    rows = calls(["SendCommand", "List", "SendCommand", "List"], file=["a", "a", "a", "b"])
    rows.rows["action"][3, "offset"] = 0  # the same place in another file
    proof = proof_of(matched(2, 0, 2), rows)
    assert lanes(proof) == [("SendCommand", "2", "main")]
    assert (proof.sample.title, proof.picture.note) == ("2 of 2 action events", "")


def test_repeated_syns_are_not_check_ins():
    attempts = [(n, 2 * n + 0.55 * again) for n in range(20) for again in range(3)]
    ports, seconds = zip(*attempts, strict=True)
    flows = behind("flow", seconds, src_port=ports, src_bytes=0, dst_bytes=0)
    picture = proof_of(finding(kind="beacon"), flows).picture
    assert picture.values[-1].label == "4 s"
    assert picture.series[0].path.count(" 50h0") == picture.series[0].path.count("M") == 19


def test_nothing_is_called_usual_before_there_is_a_past():
    departures = [{"measure": "secrets", "value": 67, "usual": 0}]
    figures = [
        lanes(proof_of(finding(evidence={"departures": departures, "days": days}), calls(["Get"])))
        for days in (0, 9)
    ]
    assert figures == [[("Get", "1", "main")], [("secrets", "67, usually 0", "main")]]


def test_a_rules_own_words_are_given():
    told = matched(1, 0, description="Finds\nroutes.", false_positives=["New VPCs.", "Unknown"])
    guidance = dict(proof_of(told, calls(["CreateRoute"])).guidance)
    assert (guidance["The rule"], guidance["May be harmless"]) == ("Finds routes.", "New VPCs")


def test_only_rows_that_fit_are_a_table():
    samples = [proof_of(finding(), calls(["Get"], detail="x" * n)).sample for n in (20, 200)]
    assert [each.fits_table for each in samples] == [True, False]


def test_requests_in_one_connection_are_the_sample_rather_than_their_flow():
    rows = behind("flow", [0]).rows | behind("http", range(0, 50, 5), method="GET").rows
    records = [{"file": "a", "offset": each} for each in range(3)]
    told = finding(kind="beacon", records=records, evidence={"unit": "request"})
    sample = proof_of(told, Behind(rows, {"flow": 1, "http": 10})).sample
    assert sample.title == "4 of 10 http events"
