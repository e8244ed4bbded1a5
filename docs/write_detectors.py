"""Print the detector reference, from what each detector declares: `make docs`."""

import inspect
from dataclasses import fields

from vedette.detectors.catalogue import DETECTORS
from vedette.phrases import span

print("""# Detectors

<!-- Written by `make docs` from the detectors' declarations. -->

A finding covers one episode: the events of one key with no long silence between them. Findings are
medium unless an entry says otherwise; a flood is high from 10,000 packets a second. Thresholds can
be changed in [the settings](usage.md#settings).""")

for detector in DETECTORS.values():
    attack = f" ATT&CK: {', '.join(detector.techniques)}." if detector.techniques else ""
    print(f"""
## {detector.id}

{inspect.cleandoc(detector.__doc__)}

- Kind: `{detector.kind}`.{attack}
- Reads: {", ".join(detector.tables)}. Key: {", ".join(detector.key)}. \
An episode ends after {span(detector.quiet_seconds)} of silence.
- Harmless causes: {detector.harmless}

| Threshold | Default | Why |
| --- | --- | --- |""")
    for field in fields(detector):
        unit, reason = field.metadata["unit"], field.metadata["reason"]
        print(f"| `{field.name}` | {field.default:,} {unit} | {reason} |")
