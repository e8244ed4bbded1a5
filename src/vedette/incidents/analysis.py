"""Events to incidents: detecting, suppressing and linking, as the settings say."""

from collections.abc import Sequence
from datetime import UTC, datetime

from vedette.baseline.history import still_learning
from vedette.baseline.profile import Baseline
from vedette.detectors import catalogue, log_anomaly, log_model, suricata_rule, user_model
from vedette.detectors.anomaly import Anomaly
from vedette.detectors.detector import Context
from vedette.detectors.intel import Intel
from vedette.detectors.sigma import Sigma
from vedette.events.blind_spots import blind_spots
from vedette.events.places import Places
from vedette.events.site import Site
from vedette.events.store import Events
from vedette.incidents.assembly import incidents_of, rank
from vedette.incidents.dismissal import with_dismissals
from vedette.incidents.suppression import Suppressions, with_habits
from vedette.learning.model import Model
from vedette.progress import Progress
from vedette.results import FLOW_MODEL_ID, Finding, Report
from vedette.rules.intel.loading import Indicators
from vedette.rules.rulebook import Rulebook
from vedette.settings import Settings, Suppression


class Analysis:
    """Checks the settings at once, before any evidence is read."""

    def __init__(
        self,
        settings: Settings,
        progress: Progress,
        models: Sequence[Model] = (),
        baseline: Baseline | None = None,
        rules: Rulebook | None = None,
        intel: Indicators | None = None,
    ) -> None:
        self._rules, self._intel = rules or Rulebook(), intel
        self._settings, self._progress = settings, progress
        self._models, self._baseline = [m for m in models if not m.card.sequences], baseline
        self._log_models = [model for model in models if model.card.sequences]
        self._taught = [model.card.taught for model in models if model.card.taught]
        replaced = [FLOW_MODEL_ID] if self._taught else []
        self._detectors = [d for d in catalogue.configured(settings) if d.id not in replaced]
        self._places = Places(settings.geoip)
        self.suppressions = Suppressions(settings.suppress, datetime.now(UTC).date())

    def __call__(self, events: Events) -> Report:
        return self.of_site(self.site(events))

    def of_site(
        self, site: Site, apart: Sequence[Suppression] = (), earlier: Sequence[Finding] = ()
    ) -> Report:
        """A report that lacks only its inputs.

        What `apart` covers is not left out, but joins and raises no other incident.
        `earlier` findings stand beside the new ones.
        """
        events = site.events
        findings, suppressed = self.suppressions.apply(
            [*self.findings(site), *earlier], site.addresses
        )
        covered = Suppressions(apart, datetime.now(UTC).date()).covering(findings, site.addresses)
        incidents = incidents_of([each for each in findings if each.id not in covered], site)
        incidents += incidents_of([each for each in findings if each.id in covered], site)
        notes = [*blind_spots(events), *self.suppressions.notes]
        notes += self._rules.notes() + (self._intel.notes if self._intel else [])
        if self._rules.suricata and self._rules.suricata.has_usual_home:
            notes += suricata_rule.notes(site)
        notes += [note for model in self._models for note in user_model.notes(model, events)]
        notes += [note for model in self._log_models for note in log_model.notes(model, events)]
        is_compared = Anomaly.id not in self._settings.disabled
        learning = still_learning(site, self._baseline) if is_compared else None
        if log_anomaly.LogAnomaly.id not in self._settings.disabled:
            notes += [] if self._log_models else log_anomaly.notes(events, self._baseline)
            learning = learning or log_anomaly.still_learning(events, self._baseline)
        return Report(
            *([], [], notes, sorted(incidents, key=rank)),
            suppressed=suppressed,
            still_learning=learning,
        )

    def unequipped(self) -> list[str]:
        """The detectors that were given nothing to look for, so cannot renew what they found."""
        given = {Sigma.id: self._rules.sigma, Intel.id: self._intel}
        return [id for id in given if given[id] is None and id not in self._settings.disabled]

    def site(self, events: Events) -> Site:
        learned = self._baseline.hosts["host"].to_list() if self._baseline else []
        home, infers = self._settings.home_networks, not self._settings.names_home
        return Site(events, home, infers, learned, self._places)

    def findings(self, site: Site) -> list[Finding]:
        context = Context(
            site, self._models, self._log_models, self._baseline, self._rules, self._intel
        )
        findings = catalogue.run(self._detectors, site.events, context, self._progress)
        for taught in self._taught:
            findings = with_dismissals(findings, taught.dismissed)
        return with_habits(findings, self._baseline) if self._baseline else findings
