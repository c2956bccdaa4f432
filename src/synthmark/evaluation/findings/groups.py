"""Faults in rows that belong together: a series' entities, and the rows that share a key."""

from collections.abc import Hashable, Iterator

import numpy as np
import pandas as pd

from synthmark.evaluation.entities import LENGTH, summarise_entities
from synthmark.evaluation.findings.evidence import Evidence, Finding, listed
from synthmark.metrics.columns import kolmogorov_smirnov
from synthmark.metrics.estimates import SIGNIFICANCE, standard_errors
from synthmark.schema.keys.identifiers import is_part_of_a_name

# The Kolmogorov-Smirnov distance between entities' summaries, or between keys' numbers of rows, that matters.
GROUP_TOLERANCE = 0.05
# A few entities never pass the bar of chance, and yet these are wrong if the two sides do not overlap at all.
_NO_OVERLAP, _FEWEST_ENTITIES = 0.95, 5
# Curves are truncated if a typical one is under this share of the real length.
TRUNCATED_SHARE = 0.97
# A column is constant within a key if it varies in under this share of the real groups of several rows.
CONSTANT_SHARE = 0.05
# The share of groups by which it may vary more often than that.
VARYING_TOLERANCE = 0.02
_FEWEST_GROUPS = 10
# Where the two sides' sizes are within this factor, so should be the rows that a key has.
_SAME_SIZE = 1.25


def _distance_bar(first: int, second: int, comparisons: int) -> float:
    """The tolerance, and the distance that two samples of one source pass by chance."""
    return GROUP_TOLERANCE + np.sqrt(-np.log(SIGNIFICANCE / 2 / comparisons) / 2 * (1 / first + 1 / second))


def entities(evidence: Evidence) -> Iterator[Finding]:
    featurizer = evidence.featurizer
    if min(len(side.lengths) for side in evidence.sides) < _FEWEST_ENTITIES or evidence.on_other_dates:
        return
    real, fake = (summarise_entities(featurizer, side) for side in evidence.sides)
    distances = {}
    for name in real:
        # Some entities may lack a column throughout, and chance depends on how many have it.
        counts = real[name].count(), fake[name].count()
        if min(counts) < _FEWEST_ENTITIES:
            continue
        distance = kolmogorov_smirnov(real[name], fake[name])
        if distance > min(_distance_bar(*counts, real.shape[1]), _NO_OVERLAP):
            distances[name] = distance
    differs = sorted(distances, key=distances.__getitem__, reverse=True)
    typical, got, key = real[LENGTH].median(), fake[LENGTH].median(), _named(featurizer.schema.entity)
    if LENGTH in differs and got < TRUNCATED_SHARE * typical:
        text = f"Its curves are truncated: a typical entity of {key} has {got:,.0f} rows (real data: {typical:,.0f})."
        yield Finding("truncated", text)
    elif differs:
        yield Finding("entities", f"Whole entities of {key} differ from the real ones in {listed(map(repr, differs))}.")


def _named(key: list[Hashable]) -> str:
    return listed(repr(str(name)) for name in key)


def keys(evidence: Evidence) -> Iterator[Finding]:
    """Rows per key, and what stays constant within one, for the entities and for every identifier that repeats."""
    schema, (real, fake) = evidence.featurizer.schema, evidence.frames
    names = [c.name for c in schema.columns if c.role == "identifier" and c.name not in schema.entity]
    identifiers = [[name] for name in names if not is_part_of_a_name(name)]  # namesakes are no group
    for key in [schema.entity, *identifiers] if schema.entity else identifiers:
        codes = [_codes(frame, key) for frame in (real, fake)]
        if key is not schema.entity and (fault := _sizes_fault(codes)):
            yield Finding("groups", f"Rows that share a value of {_named(key)} are grouped wrongly: {fault}.")
        if varying := _no_longer_constant(evidence, codes, key):
            text = f"What stays constant within a value of {_named(key)} in the real data varies: {listed(varying)}."
            yield Finding("groups", text)


def _codes(frame: pd.DataFrame, key: list[Hashable]) -> pd.Series:
    """Each row's group, or NaN where it has no key."""
    return frame.groupby(key, sort=False, observed=True).ngroup().where(lambda codes: codes >= 0)


def _sizes_fault(codes: list[pd.Series]) -> str | None:
    real, fake = (side.value_counts().to_numpy() for side in codes)
    if len(real) < _FEWEST_GROUPS or not len(fake):
        return None
    # More rows may mean more keys, as with orders, or more rows to a key, as with customers.
    growth = fake.sum() / real.sum()
    if not 1 / _SAME_SIZE < growth < _SAME_SIZE:
        low, high = sorted([real.mean(), real.mean() * growth])
        if low / _SAME_SIZE < fake.mean() < high * _SAME_SIZE:
            return None
    if kolmogorov_smirnov(real, fake) <= _distance_bar(len(real), len(fake), 1):
        return None
    found = f"one has {fake.mean():.2f} rows on average, and {np.mean(fake == 1):.0%} have a single row"
    return f"{found} (real data: {real.mean():.2f} and {np.mean(real == 1):.0%})"


def _no_longer_constant(evidence: Evidence, codes: list[pd.Series], key: list[Hashable]) -> list[str]:
    is_shared = [side.value_counts() > 1 for side in codes]
    counts = [int(flags.sum()) for flags in is_shared]
    if counts[0] < (2 if key is evidence.featurizer.schema.entity else _FEWEST_GROUPS) or not counts[1]:
        return []
    schema, varying = evidence.featurizer.schema, []
    names = [c.name for c in schema.columns if c.name not in key and (c.varies or c.role == "identifier")]

    def share_varying(side: int, name: Hashable) -> float:
        distinct = evidence.frames[side][name].groupby(codes[side]).nunique()
        return float((distinct > 1).sum() / counts[side])

    for name in names:
        if (real := share_varying(0, name)) < CONSTANT_SHARE:
            fake = share_varying(1, name)
            pooled = np.average([real, fake], weights=counts)
            error = np.sqrt(pooled * (1 - pooled) * (1 / counts[0] + 1 / counts[1]))
            if fake > min(real + VARYING_TOLERANCE + standard_errors(len(names)) * error, _NO_OVERLAP):
                varying.append(f"{str(name)!r} (in {fake:.0%} of them)")
    return varying
