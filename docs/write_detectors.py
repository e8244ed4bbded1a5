"""Print the detector reference, from what each detector declares: `make docs`."""

import inspect
from dataclasses import fields

from vedette.detectors.catalogue import DETECTORS
from vedette.phrases import span

print("""# Detectors

<!-- Written by `make docs` from the detectors' declarations. -->

A finding covers one episode: the events of one key with no long silence between them. Findings are
medium unless an entry says otherwise; a flood is high from 10,000 packets a second. Thresholds can
be changed in [the settings](usage.md#settings).

## Weighing a destination

Regular calls and large uploads are mostly harmless, so `beacon` and `upload` add up points, and
their reasons say which. These are for the destination.

| Points | Sign |
| --- | --- |
| +1 | TLS or HTTP names no server; or the address was never looked up, though the source's \
look-ups are in view |
| +1 | No common service has its TCP port |
| +1 | It is a service for anonymous files, tunnels or dynamic names |
| +1 | No other host talks to it, among four or more that go outside |
| +1 | It is new: to the baseline, or after an hour and five sleeps (for an upload, a day) in view |
| -1 | The baseline knows it |
| -1 | Three or more names under its domain are in use, as with a real service |
| -2 | Three hosts talk to it, and a tenth of all; if it is new, half of all |
| -3 | Its name is a well-known vendor's. If a look-up confirms that, nothing is reported. |
| | While a host finds peer-to-peer peers, nothing is reported of bare addresses at odd ports |

A name that the source's look-ups do not bear out earns no credit for its domain. A controller
behind a vendor's real name, as in domain fronting, is missed.""")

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
