"""What all searches share: the rows, the rules so far, and the test that a rule does not hold by chance."""

from collections.abc import Hashable, Iterable, Iterator, Sequence
from functools import cached_property
from itertools import takewhile
from typing import TypeVar

import numpy as np

from synthmark.kernels.checks import Floats
from synthmark.runtime.deadline import Deadline
from synthmark.schema.keys.subjects import Subjects
from synthmark.schema.rules.arithmetic import Formula, OneOf
from synthmark.schema.rules.conditionals import Conditional
from synthmark.schema.rules.dependencies import Dependency
from synthmark.schema.rules.plan import sources_of
from synthmark.schema.rules.rows import Rows, holds_text, same
from synthmark.schema.rules.rule import Rule

MOST_EXCEPTIONS = 0.02  # of rows
PROBE_ROWS = 1000
# A rule that k independent rows would break by chance holds with a probability of about exp(-k). Twice the log of
# the number of columns is added, for the pairs that are tried.
_LEAST_EVIDENCE = 10
EVIDENCE_PER_EXCEPTION = 20
_SHUFFLES = 3
_LAGS = (1, 4, 16)  # in steps; longer ones would make two slow columns cross by their trends alone
_MOST_PER_CHANGE = 3  # the evidence of two columns changing at the very same step

_Candidate = TypeVar("_Candidate")


class Search:
    """One search. `rules` are those that were declared or accepted so far."""

    def __init__(
        self,
        rows: Rows,
        subjects: Subjects,
        min_subjects: int,
        clock: Hashable,
        is_series: bool,
        declared: Sequence[Rule],
    ) -> None:
        self.rows, self.subjects, self.min_subjects = rows, subjects, min_subjects
        self.clock, self.is_series = clock, is_series
        self.names = [name for name in rows.encoded if rows.columns[name].varies]
        self.least_evidence = _LEAST_EVIDENCE + 2 * np.log(max(len(self.names), 1))
        self.rng = np.random.default_rng(0)
        self.deadline = Deadline()  # for the kind of rule that is being sought
        self.rules: list[Rule] = []
        self.inputs: dict[Hashable, set[Hashable]] = {}  # of each column that a rule sets
        self.settled: dict[Hashable, Rule] = {}  # the columns of which a rule leaves nothing to chance
        self._declared = declared
        self._statements: set[str] = set()
        for rule in declared:
            self.add(rule, next((name for name in rule.targets(rows) if name != clock), None))

    @cached_property
    def probe(self) -> Rows:
        """Random rows, and each column's extremes, without which a sparse column would look constant."""
        count = len(self.rows)
        chosen = self.rng.choice(count, min(count, PROBE_ROWS), replace=False)
        columns = [self.rows.encoded[name] for name in self.names]
        extremes = [end(x) for x in columns for end in (np.nanargmin, np.nanargmax) if not np.isnan(x).all()]
        return self.rows.take(np.concatenate([chosen, np.setdiff1d(np.array(extremes, np.intp), chosen)]))

    @cached_property
    def distinct(self) -> dict[Hashable, Floats]:
        """Each column's encoded values, sorted, without the missing one."""
        values = {name: np.unique(self.rows.encoded[name]) for name in self.names}
        return {name: x[~np.isnan(x)] for name, x in values.items()}

    def in_time(self, candidates: Iterable[_Candidate]) -> Iterator[_Candidate]:
        """The candidates, until the deadline."""
        return takewhile(lambda _: not self.deadline.expired, candidates)

    def with_role(self, role: str) -> list[Hashable]:
        return [name for name in self.names if self.rows.columns[name].role == role]

    @cached_property
    def timestamps(self) -> list[Hashable]:
        return [name for name in self.with_role("time") if not self.rows.columns[name].is_duration]

    @cached_property
    def amounts(self) -> list[Hashable]:
        """The columns that can be added up: numbers, spans and truth values."""
        stamps = set(self.timestamps)
        return [name for name in self.names if name not in stamps and not holds_text(self.rows.columns[name])]

    def matrix(self, names: Sequence[Hashable]) -> Floats:
        """The probe's numbers, with a column for each name."""
        return np.array([self.probe.numbers(name) for name in names]).reshape(len(names), len(self.probe)).T

    @cached_property
    def numbers_of_probe(self) -> Floats:
        return self.matrix(self.with_role("number"))

    def sources(self, *names: Hashable) -> set[Hashable]:
        return sources_of(self.inputs, names)

    def is_free(self, name: Hashable) -> bool:
        return name != self.clock and name not in self.settled

    def can_follow(self, target: Hashable, *others: Hashable) -> bool:
        """Whether the target could be computed from the others without a circle."""
        return target != self.clock and target not in self.sources(*others)

    def is_implied(self, *names: Hashable) -> bool:
        """Whether one rule that settles a column already names all these."""
        return any(set(names) <= set(rule.names) for rule in self.settled.values())

    def add(self, rule: Rule, target: Hashable) -> None:
        self.rules.append(rule)
        self._statements.add(rule.statement)
        if isinstance(rule, Formula | Dependency | Conditional) and rule.sets_target and target is not None:
            self.inputs[target] = self.inputs.get(target, set()) | set(rule.names) - {target}
        if isinstance(rule, Formula | Dependency) and target is not None:
            self.settled[target] = rule
        if isinstance(rule, OneOf):
            self.settled |= dict.fromkeys(rule.flags, rule)

    def drop(self, implied: Sequence[Rule]) -> None:
        """Takes out found rules that later ones have made needless."""
        self.rules = [rule for rule in self.rules if rule not in implied or rule in self._declared]

    def fit(self, rule: Rule) -> Rule:
        return rule.fitted(self.rows, self.subjects, self.min_subjects)

    def accept(self, rule: Rule, target: Hashable, most_exceptions: float = 0.0, evidence: float | None = None) -> bool:
        """Adds the rule if all but so many rows keep it, and chance is no explanation.

        Without `evidence`, that is measured by parting the target from the other columns.
        """
        if rule.statement in self._statements:
            return False
        rule = self.fit(rule)
        if rule.exceptions > most_exceptions:
            return False
        if not self.is_convincing(rule, self.evidence(rule, target) if evidence is None else evidence):
            return False
        self.add(rule, target)
        return True

    def is_convincing(self, rule: Rule, evidence: float) -> bool:
        exceptions = self.independent(rule.broken(self.rows)) if rule.exceptions else 0
        return evidence >= self.least_evidence + EVIDENCE_PER_EXCEPTION * exceptions

    def independent(self, is_chosen: np.ndarray) -> int:
        """How many subjects the chosen rows belong to, or in a series without subjects, how many spells they make."""
        if self.subjects.main:
            return len(np.unique(self.subjects.codes[is_chosen]))
        return _spells(is_chosen) if self.is_series else int(np.count_nonzero(is_chosen))

    def evidence(self, rule: Rule, target: Hashable, rows: Rows | None = None) -> float:
        """How many independent rows would break the rule, if the target had nothing to do with the other columns."""
        counts = [self.independent(rule.broken(parted)) for parted in self.parted(target, rows)]
        if not self.is_series or self.subjects.main:
            return float(np.mean(counts))
        if isinstance(rule, Formula | Dependency):  # a target that changes at every step would make one long spell
            delayed = next(self.parted(target, rows))
            changes = ~same(delayed.encoded[target], (rows or self.rows).encoded[target])
            counts[0] = int(np.count_nonzero(rule.broken(delayed) & changes))
        if isinstance(rule, Formula | Dependency) or (isinstance(rule, Conditional) and rule.exactly):
            counts[0] *= np.clip(np.log(len(self.rows) / max(counts[0], 1)), 1, _MOST_PER_CHANGE)
        return float(max(counts))

    def parted(self, target: Hashable, rows: Rows | None = None) -> Iterator[Rows]:
        """The rows with the target shuffled, or in a series without subjects, delayed."""
        whole = rows or self.rows
        x = whole.encoded[target]
        if self.is_series and not self.subjects.main:
            return (whole.with_column(target, np.roll(x, lag)) for lag in _LAGS)
        return (whole.with_column(target, x[order]) for order in self._shuffles)

    def evidence_of_rows(self, rule: Rule, target: Hashable, rows: Rows | None = None) -> float:
        """As `evidence`, with every row counting. That suits a match of many digits, which no trend explains."""
        whole = rows or self.rows
        return float(np.count_nonzero(rule.broken(whole.with_column(target, whole.encoded[target][self._row_shuffle]))))

    @cached_property
    def _row_shuffle(self) -> np.ndarray:
        return self.rng.permutation(len(self.rows))

    @cached_property
    def _shuffles(self) -> list[np.ndarray]:
        """Each subject's rows go together, or its many rows would have many chances to break a rule."""
        codes, shuffles = self.subjects.codes, []
        for _ in range(_SHUFFLES):
            takers, givers = (np.argsort(self.rng.permutation(codes.max() + 1)[codes], kind="stable") for _ in range(2))
            shuffles.append(np.empty_like(givers))
            shuffles[-1][takers] = givers
        return shuffles

    def is_shared(self, is_chosen: np.ndarray) -> bool:
        """Whether what the chosen rows have in common may be released."""
        sharers = self.subjects.count(np.where(is_chosen, 1.0, np.nan))[2]
        return bool(len(sharers) and sharers[0] >= self.min_subjects)


def _spells(is_chosen: np.ndarray) -> int:
    return int(np.count_nonzero(np.diff(is_chosen.astype(np.int8), prepend=0) == 1))


def roundest(low: float, high: float) -> float:
    """The number with the fewest digits from low to high."""
    if low <= 0 <= high:
        return 0.0
    middle = low / 2 + high / 2
    shortened = (float(f"{middle:.{digits}e}") for digits in range(15))
    return next((number for number in shortened if low <= number <= high), middle)
