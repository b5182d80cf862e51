"""The running part of a hunt: campaigns from their first inputs to the pass for leaks."""

import functools
import operator
import time
from collections.abc import Iterable
from concurrent.futures import ThreadPoolExecutor
from itertools import accumulate
from pathlib import Path
from typing import Final, final

from fold.confirm.seeds import dictionary
from fold.hunt.campaign import Campaign, name_of, read_inputs
from fold.hunt.edges import EdgeSet
from fold.hunt.entries import Entry
from fold.hunt.program import Program
from fold.hunt.reproducers import earlier_crashes
from fold.hunt.schedule import next_round, pupils
from fold.hunt.settings import Settings
from fold.hunt.triage import Triage
from fold.report.wording import counted
from fold.system.writing import make_folder, replacing

_CORPUS: Final = "corpus"
_MOST_REBUILDS: Final = 8
_MOST_STARVED: Final = 12
_STARVING_SECONDS: Final = 2
_MOST_WORDS: Final = 4000
_TWO_STARTS: Final = 3  # the heaviest entries
_SHARING_AT: Final = 0.3  # of the time, that is left
_LESSON: Final = 0.02  # of the time, for each campaign that is given another's corpus
_MOST_UNFUZZED: Final = 1 << 20  # bytes of samples, for a campaign that has had no time


@final
class Search:
    def __init__(self, program: Program, triage: Triage, settings: Settings, scratch: Path) -> None:
        self.campaigns: list[Campaign] = []
        self.is_interrupted = False
        self._program = program
        self._triage = triage
        self._settings = settings
        self._scratch = scratch
        self._crashed = earlier_crashes(settings.folder)

    def keep(self, inputs: Iterable[bytes]) -> list[Path]:
        """Files for campaigns to be offered, the smallest first."""
        folder, paths = make_folder(self._scratch / "samples"), []
        for data in sorted(set(inputs), key=len):
            paths.append(folder / name_of(data))
            paths[-1].write_bytes(data)
        return paths

    def add(
        self,
        entry: Entry,
        words: list[bytes],
        own: list[bytes],
        given: list[bytes],
        offered: list[Path],
    ) -> None:
        """Samples lead a fuzzer their way, so the heaviest entries also start without them."""
        rank = len({it.entry.name for it in self.campaigns})
        listed = dictionary(words, _MOST_WORDS)
        for _ in range(1 + (bool(given or offered) and rank < _TWO_STARTS)):
            folder = self._scratch / str(len(self.campaigns))
            campaign = Campaign(entry, self._program, folder, listed, self._settings.is_isolated)
            self.campaigns.append(campaign)
            campaign.add(data + bytes(campaign.choices) for data in own)
        campaign.add(data + bytes(campaign.choices) for data in given)
        campaign.add(read_inputs(self._settings.folder / _CORPUS / entry.name).values())
        campaign.add(self._crashed[entry.name])
        campaign.offered += offered

    def edges(self, entry: Entry | None = None) -> EdgeSet:
        """Those that it has reached, or that any has."""
        own = (it.edges for it in self.campaigns if entry in (None, it.entry))
        return functools.reduce(operator.or_, own, 0)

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
        lessons: list[Campaign] | None = None
        with ThreadPoolExecutor(settings.processes) as pool:
            while left > 0 and (campaigns := self._running()):
                if lessons is None and left < _SHARING_AT * settings.seconds:
                    lessons = self._share(campaigns)
                chosen, seconds = next_round(campaigns, settings.processes, left)
                if lessons := lessons and [it for it in lessons if it in campaigns]:
                    chosen, lessons = lessons[: settings.processes], lessons[settings.processes :]
                    seconds = _LESSON * settings.seconds
                state = (
                    f"{self.edges().bit_count():,} edges, {counted(len(triage.witnesses), 'fault')}"
                )
                phase = f"fuzzing {chosen[0].entry.name}: {state}"
                settings.progress(phase, int(settings.seconds - left), round(settings.seconds))
                started = time.monotonic()
                batches = list(pool.map(Campaign.fuzz, chosen, [seconds] * len(chosen)))
                left -= time.monotonic() - started
                for campaign, batch in zip(chosen, batches, strict=True):
                    triage.judge(campaign, batch)
                    self._offer_outputs(campaign)
                is_due = left <= 0 or all(it.rounds for it in campaigns)
                if len(program.banned) > banned and rebuilds < _MOST_REBUILDS and is_due:
                    program.build(program.entries)
                    triage.forget_names()
                    rebuilds, banned = rebuilds + 1, len(program.banned)

    def _offer_outputs(self, writer: Campaign) -> None:
        """A project may have no sample of its format, and yet be able to write one."""
        made = self.keep(writer.outputs())
        for campaign in self.campaigns * bool(made):
            if campaign.offered and campaign.entry.reads_files:
                campaign.offered += made
                campaign.dry_rounds = min(campaign.dry_rounds, 1)

    def _share(self, campaigns: list[Campaign]) -> list[Campaign]:
        """Gives those that are offered another's corpus, which they will use in other ways."""
        taught = pupils(campaigns)
        for pupil, teacher in taught:
            inputs = teacher.corpus().values()
            pupil.offered += self.keep(it[: len(it) - teacher.choices] for it in inputs)
        return [pupil for pupil, _ in taught]

    def _save_corpus(self) -> None:
        for campaign in self.campaigns:
            folder = make_folder(self._settings.folder / _CORPUS / campaign.entry.name)
            for name, data in campaign.corpus().items():
                if not (folder / name).exists():  # the name is made of the content
                    with replacing(str(folder / name)) as file:
                        file.write(data)

    def _survey(self) -> None:
        campaigns = [it for it in self._running() if not (it.entry.main and it.rounds)]
        for campaign in (it for it in campaigns if not it.rounds):
            totals = accumulate(it.stat().st_size for it in campaign.offered)
            first = (
                it for it, n in zip(campaign.offered, totals, strict=True) if n <= _MOST_UNFUZZED
            )
            campaign.add(it.read_bytes() + bytes(campaign.choices) for it in first)
        with ThreadPoolExecutor(self._settings.processes) as pool:
            batches = list(pool.map(Campaign.survey, campaigns))
        for done, (campaign, batch) in enumerate(zip(campaigns, batches, strict=True)):
            self._settings.progress("looking for leaks", done, len(campaigns))
            self._triage.judge(campaign, batch)

    def _starve(self) -> None:
        """Only the campaigns that have reached something that those before them have not."""
        chosen, covered = [], 0
        for campaign in sorted(self._running(), key=lambda it: -it.edges.bit_count()):
            chosen += [campaign] * bool(campaign.edges & ~covered)
            covered |= campaign.edges
        for done, campaign in enumerate(chosen := chosen[:_MOST_STARVED]):
            self._settings.progress("failing allocations", done, len(chosen))
            self._triage.judge(campaign, campaign.starve(_STARVING_SECONDS))
