"""The running part of a hunt: campaigns from their first inputs to the pass for leaks."""

import time
from collections import defaultdict
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path
from typing import Final, final

from fold.confirm.seeds import dictionary
from fold.hunt.campaign import Campaign, read_inputs
from fold.hunt.entries import Entry
from fold.hunt.program import Program
from fold.hunt.reproducers import earlier_crashes
from fold.hunt.schedule import next_round
from fold.hunt.settings import Settings
from fold.hunt.triage import Triage
from fold.report.wording import counted
from fold.system.writing import make_folder, replacing

_CORPUS: Final = "corpus"
_MOST_REBUILDS: Final = 8
_MOST_STARVED: Final = 12
_STARVING_SECONDS: Final = 2


@final
class Search:
    def __init__(self, program: Program, triage: Triage, settings: Settings, scratch: Path) -> None:
        self.campaigns: list[Campaign] = []
        self.edges: dict[str, int] = defaultdict(int)  # per entry, a set with a byte for each
        self.linked_edges = 0
        self.is_interrupted = False
        self._program = program
        self._triage = triage
        self._settings = settings
        self._scratch = scratch
        self._crashed = earlier_crashes(settings.folder)

    def add(self, entry: Entry, words: list[bytes], own: list[bytes], given: list[bytes]) -> None:
        """The user's seeds lead a fuzzer their way, so they get a campaign of their own."""
        usual = bytes(entry.harness.choices if entry.harness else 0)
        kept = read_inputs(self._settings.folder / _CORPUS / entry.name).values()
        first = [*(data + usual for data in own), *kept, *self._crashed[entry.name]]
        for inputs in (first, [data + usual for data in given])[: 1 + bool(given)]:
            folder = self._scratch / str(len(self.campaigns))
            campaign = Campaign(
                entry, self._program, folder, dictionary(words), self._settings.is_isolated
            )
            campaign.add(inputs)
            self.campaigns.append(campaign)

    def run(self) -> None:
        try:
            self._fuzz()
        except KeyboardInterrupt:
            self.is_interrupted = True
            self._settings.say("interrupted; reporting what was found (interrupt again to stop)")
        finally:
            self._save_corpus()
        self._survey()
        if not self.is_interrupted:
            self._starve()

    def _running(self) -> list[Campaign]:
        return [it for it in self.campaigns if not (it.problem or it.entry.obstacle)]

    def _fuzz(self) -> None:
        """Judging crashes and building again do not count against the time."""
        settings, program, triage = self._settings, self._program, self._triage
        left, rebuilds, banned = settings.seconds, 0, len(program.banned)
        with ThreadPoolExecutor(settings.processes) as pool:
            while left > 0 and (campaigns := self._running()):
                chosen, seconds = next_round(campaigns, settings.processes, left)
                state = f"{chosen[0].edges:,} edges, {counted(len(triage.witnesses), 'fault')}"
                phase = f"fuzzing {chosen[0].entry.name}: {state}"
                settings.progress(phase, int(settings.seconds - left), round(settings.seconds))
                started = time.monotonic()
                batches = list(pool.map(Campaign.fuzz, chosen, [seconds] * len(chosen)))
                left -= time.monotonic() - started
                for campaign, batch in zip(chosen, batches, strict=True):
                    triage.judge(campaign, batch)
                is_due = left <= 0 or all(it.rounds for it in campaigns)
                if len(program.banned) > banned and rebuilds < _MOST_REBUILDS and is_due:
                    program.build(program.entries)
                    triage.forget_names()
                    rebuilds, banned = rebuilds + 1, len(program.banned)

    def _save_corpus(self) -> None:
        for campaign in self.campaigns:
            folder = make_folder(self._settings.folder / _CORPUS / campaign.entry.name)
            for name, data in campaign.corpus().items():
                if not (folder / name).exists():  # the name is made of the content
                    with replacing(str(folder / name)) as file:
                        file.write(data)

    def _survey(self) -> None:
        campaigns = self._running()
        with ThreadPoolExecutor(self._settings.processes) as pool:
            results = list(pool.map(Campaign.survey, campaigns))
        for done, (campaign, (batch, reached)) in enumerate(zip(campaigns, results, strict=True)):
            self._settings.progress("looking for leaks", done, len(campaigns))
            self._triage.judge(campaign, batch)
            self.edges[campaign.entry.name] |= int.from_bytes(reached, "little")
            self.linked_edges = max(self.linked_edges, len(reached))

    def _starve(self) -> None:
        """Only the campaigns that have reached something that those before them have not."""
        chosen, covered = [], 0
        for campaign in sorted(
            self._running(), key=lambda it: -self.edges[it.entry.name].bit_count()
        ):
            own = self.edges[campaign.entry.name]
            chosen += [
                it for it in self._running() if it.entry is campaign.entry and own & ~covered
            ]
            covered |= own
        for done, campaign in enumerate(chosen := chosen[:_MOST_STARVED]):
            self._settings.progress("failing allocations", done, len(chosen))
            self._triage.judge(campaign, campaign.starve(_STARVING_SECONDS))
