"""Runs the attacks on a data set's subjects, and judges what they achieve."""

import numpy as np

from synthmark.evaluation.features import FeatureMatrix, Featurizer
from synthmark.evaluation.findings import listed
from synthmark.evaluation.privacy.verdict import Check
from synthmark.evaluation.scoring import Score, Scorer
from synthmark.kernels.checks import Floats
from synthmark.metrics import attacks
from synthmark.metrics.applicability import NotApplicable, require
from synthmark.metrics.attacks import Estimate, MembershipAttack, Targets
from synthmark.metrics.copies import nearest
from synthmark.schema import splits

# An attack fails the data if its whole interval is this far above what real data gives. A model of the population
# always fits its training subjects a little better, and its unusual ones most.
MEMBERSHIP_MARGIN, UNUSUAL_MARGIN, INFERENCE_MARGIN = 0.05, 0.1, 0.1
# With fewer subjects on a side, an AUC's interval is wider than ±0.12, so finding nothing shows little.
MIN_SUBJECTS_TO_PASS = 50
# A guess of a number is right within this share of its standard deviation.
INFERENCE_TOLERANCE = 0.1

# Columns are hidden in this many groups, so that the cost does not grow with the square of their number.
_HIDDEN_GROUPS = 5
# Of the rows that an audit looks up: the share for each side in a membership attack, and in an inference attack.
_MEMBERSHIP_SHARE, _INFERENCE_SHARE = 0.5, 0.15
# Windows are longer points and overlap, so fewer are attacked.
_ROWS_PER_WINDOW = 5
_SCORES = ("membership_auc", "membership_auc_unusual", "attribute_inference")
_MEMBERSHIP, _INFERENCE = "membership", "attribute inference"


class Attacks:
    """Members are the real data's subjects, and non-members the holdout's.

    An attack also succeeds if the holdout is simply unlike the real data. So each is tried with one half of the real
    subjects in the synthetic data's place and the other half as members, and must do better than that.
    """

    def __init__(self, scorer: Scorer, sample: int, *, holdout_overlaps: bool) -> None:
        self._featurizer, self._seed, self._sample = scorer.featurizer, scorer.seed, sample
        self._not_run, self._caveat = "", ""
        try:
            if scorer.holdout is None:
                raise NotApplicable("they need a holdout, which is real data that the generator never saw")
            require(self._featurizer.features, "no column varies")
            # That the sample has the training data's dates is no secret, so calendar columns must not show it.
            self._prepare(*map(self._featurizer.without_the_clock, (scorer.real, scorer.holdout)))
        except NotApplicable as reason:
            self._not_run = str(reason)
        # Then the non-members are members, and the attacks show nothing either way.
        self._may_fail = not holdout_overlaps
        if holdout_overlaps:
            self._caveat = "the holdout shares rows or subjects with the real data. Hold out whole subjects"

    def run(self, synthetic: FeatureMatrix) -> tuple[list[Check], dict[str, Score]]:
        reason = self._not_run
        if not reason and not len(self._featurizer.items(synthetic, 1)):
            reason = f"they need a synthetic run of {self._featurizer.window} steps"
        if reason:
            text = f"The attacks were not assessed: {reason}."
            checks = [Check(name, "not assessed", text) for name in (_MEMBERSHIP, _INFERENCE)]
            return checks, dict.fromkeys(_SCORES, Score(np.nan, np.nan, f"Not scored: {reason}."))
        synthetic = self._featurizer.without_the_clock(synthetic)
        membership, found = self._membership(synthetic)
        if len(self._featurizer.features) < 2:
            return [membership], found | {_SCORES[2]: Score(np.nan, np.nan, "Not scored: it needs two columns.")}
        inference, found[_SCORES[2]] = self._inference(synthetic)
        return [membership, inference], found

    def _prepare(self, real: FeatureMatrix, holdout: FeatureMatrix) -> None:
        members, non_members = self._targets(real), self._targets(holdout)
        self._attack = MembershipAttack(members, non_members, self._seed)
        stand_in, half = self._featurizer.split(real, 0.5, np.random.default_rng(self._seed))
        try:
            self._references = MembershipAttack(self._targets(half), non_members, self._seed).run(
                self._featurizer.items(stand_in)
            )
        except NotApplicable:
            self._references = (Estimate(np.nan, np.nan, np.nan),) * 2
        self._inferred = [self._rows_to_infer(side) for side in (real, holdout)]
        self._stand_in, self._half = stand_in, self._rows_to_infer(half)

        fewest = min(members.subject_count, non_members.subject_count)
        if self._references[0].low > 0.5 + MEMBERSHIP_MARGIN:
            self._caveat = (
                f"the holdout is so unlike the real data that membership shows without any synthetic data "
                f"(AUC {self._references[0].value:.2f}). Hold out random subjects or blocks, not one stretch"
            )
        elif fewest < MIN_SUBJECTS_TO_PASS:
            self._caveat = f"they need {MIN_SUBJECTS_TO_PASS} subjects or blocks on each side, and have {fewest}"

    def _choose(self, side: FeatureMatrix, starts: np.ndarray, share: float) -> tuple[np.ndarray, np.ndarray]:
        """A sample of the rows in `starts`, and their subjects, numbered afresh."""
        limit = round(share * self._sample)
        chosen = starts[splits.at_most(len(starts), limit, np.random.default_rng(self._seed))]
        return chosen, np.unique(_attacked_subjects(self._featurizer, side)[chosen], return_inverse=True)[1]

    def _targets(self, side: FeatureMatrix) -> Targets:
        featurizer = self._featurizer
        share = _MEMBERSHIP_SHARE / (_ROWS_PER_WINDOW if featurizer.is_series else 1)
        starts, subjects = self._choose(side, splits.window_starts(side.lengths, featurizer.window), share)
        points = featurizer.points(side.values[(starts[:, None] + np.arange(featurizer.window)).ravel()])
        return Targets(points.reshape(len(starts), featurizer.window * points.shape[1]), subjects)

    def _rows_to_infer(self, side: FeatureMatrix) -> Targets:
        """Their `points` are the features as they are, since some will be hidden."""
        rows, subjects = self._choose(side, np.arange(len(side)), _INFERENCE_SHARE)
        return Targets(side.values[rows], subjects)

    def _membership(self, synthetic: FeatureMatrix) -> tuple[Check, dict[str, Score]]:
        estimates = self._attack.run(self._featurizer.items(synthetic))
        scores = {
            name: Score(estimate.value, reference.value, interval=(estimate.low, estimate.high))
            for name, estimate, reference in zip(_SCORES, estimates, self._references, strict=False)
        }
        bars = np.array([MEMBERSHIP_MARGIN, UNUSUAL_MARGIN]) + np.fmax([usual.low for usual in self._references], 0.5)
        everyone, unusual = (f"{e.value:.2f} ({e.low:.2f} to {e.high:.2f})" for e in estimates)
        found = f"a membership attack gets an AUC of {everyone}, and {unusual} on the most unusual tenth"
        if self._may_fail and any(estimate.low > bar for estimate, bar in zip(estimates, bars, strict=True)):
            columns = listed(repr(feature.name) for feature in self._featurizer.features)
            text = f"It gives away who was in its training data: from {columns}, {found}."
            return Check(_MEMBERSHIP, "failed", text, "memorised"), scores
        return self._unless_in_caveat(_MEMBERSHIP, f"Where 0.5 is chance, {found}."), scores

    def _inference(self, synthetic: FeatureMatrix) -> tuple[Check, Score]:
        members, non_members = self._guess(self._inferred, synthetic)
        gains = self._gains(members, non_members)
        leaking = [j for j, gain in enumerate(gains) if self._may_fail and gain.low > INFERENCE_MARGIN]
        if leaking:
            usual = self._gains(*self._guess([self._half, self._inferred[1]], self._stand_in))
            leaking = [j for j in leaking if gains[j].low > INFERENCE_MARGIN + usual[j].value]
        overall = attacks.mean_with_interval(members.mean(axis=1))
        score = Score(overall.value, float(non_members.mean()), interval=(overall.low, overall.high))
        names = [repr(feature.name) for feature in self._featurizer.features]
        worst = max(leaking or range(len(gains)), key=lambda j: gains[j].low)
        found = (
            f"a guess of {names[worst]} from the other columns is right for {members[:, worst].mean():.0%} of training "
            f"subjects and {non_members[:, worst].mean():.0%} of held-out ones "
            f"(a gap of {100 * gains[worst].low:+.0f} to {100 * gains[worst].high:+.0f} points)"
        )
        if leaking:
            text = f"It gives away training subjects' values of {listed(names[j] for j in leaking)}: {found}."
            return Check(_INFERENCE, "failed", text, "memorised"), score
        return self._unless_in_caveat(_INFERENCE, f"At worst, {found}."), score

    @staticmethod
    def _gains(members: Floats, non_members: Floats) -> list[Estimate]:
        columns = members.shape[1]
        return [attacks.advantage(members[:, j], non_members[:, j], columns) for j in range(columns)]

    def _guess(self, sides: list[Targets], synthetic: FeatureMatrix) -> list[Floats]:
        """For each side, by subject and column, how often the synthetic row nearest in the other columns is right."""
        featurizer, width = self._featurizer, len(self._featurizer.features)
        truth = np.vstack([side.points for side in sides])
        guesses = np.empty_like(truth)
        for group in range(min(_HIDDEN_GROUPS, width)):
            is_hidden = np.arange(width) % _HIDDEN_GROUPS == group
            queries, candidates = (
                featurizer.points(np.where(is_hidden, 0, rows)) for rows in (truth, synthetic.values)
            )
            neighbours = nearest(queries, candidates, 1)[1][:, 0]
            guesses[:, is_hidden] = synthetic.values[neighbours][:, is_hidden]
        tolerances = [
            0 if featurizer.categorical[j] else INFERENCE_TOLERANCE * featurizer.spread(j) for j in range(width)
        ]
        is_right = np.split(attacks.guessed_right(truth, guesses, tolerances), [len(sides[0].points)])
        return [
            np.column_stack([attacks.mean_by_subject(column, side.subjects) for column in right.T])
            for right, side in zip(is_right, sides, strict=True)
        ]

    def _unless_in_caveat(self, name: str, text: str) -> Check:
        if self._caveat:
            return Check(name, "not assessed", f"The attacks were not assessed: {self._caveat}.")
        return Check(name, "passed", text)


def _attacked_subjects(featurizer: Featurizer, side: FeatureMatrix) -> np.ndarray:
    """Each row's subject. A series of few entities has blocks in their place, since its rows are not independent."""
    if featurizer.is_series and not featurizer.schema.subject_keys.main:
        return splits.piece_of_row(splits.cut_into_blocks(side.lengths, 2 * featurizer.window))
    return side.subjects
