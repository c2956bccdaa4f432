"""How often the verdict on quality misses a planted fault, and how often it faults fresh real data.

Run: python -m bench.accuracy.verdicts DATA_FOLDER [--quick] [--only NAME ...] [--part alarms|faults] [--verbose]
"""

import argparse
from pathlib import Path

import numpy as np
import pandas as pd

import synthmark as sm
from bench.accuracy import faults
from bench.accuracy.faults import Aim
from synthmark.evaluation.features import Featurizer
from synthmark.evaluation.findings import Evidence, judge_quality
from synthmark.evaluation.scoring import Scorer
from synthmark.schema.inference import prepare

STRENGTHS = [1, 0.5, 0.25, 0.1]
TRIALS = 6  # of fresh data, for each data set
ROWS_A_SIDE = 1500  # of a table
STEPS_A_SIDE = 3000
COLUMNS_OF_A_SERIES = 8

# For each file: what to aim at and, for one long series, the rows in the stretches that are dealt out to the sides.
TUNED_ON = {
    "field/attrition.parquet": (Aim("MonthlyIncome", "Department"), None),
    "field/hotel_rates.parquet": (Aim("avg_price_per_room", "market_segment"), None),
    "field/pizza_orders.parquet": (Aim("price", "size", "id", "date"), None),
    "abalone.csv": (Aim("Length", "Sex"), None),
    "field/liver_visits.parquet": (Aim("albumin", None, "id", "age", "day"), None),
    "field/grid_demand.parquet": (Aim("mw", time="time", cycle=48), 336),
    "field/cafe_spending.parquet": (Aim("spend", time="month", trending=True), 12),
    "field/sp500.parquet": (Aim("close", time="date", clustering=True), 60),
    "appliances_energy.parquet": (Aim("T2", time="date", cycle=144), 144),
    "adult.parquet": (Aim("age", "marital-status"), None),
    "field/ames.parquet": (Aim("Sale_Price", "House_Style"), None),
    "field/loans.parquet": (Aim("loan_amount", "grade"), None),
    "online_shoppers.parquet": (Aim("ExitRates", "VisitorType"), None),
    "field/storms.parquet": (Aim("pressure", None, "storm", None, "time"), None),
    "field/bank_calls.parquet": (Aim("calls", time="time", cycle=169), 845),
    "field/chicago_riders.parquet": (Aim("ridership", time="date", cycle=7), 364),
    "eurusd_hourly.csv": (Aim("Close", time="column_1"), 120),
    "occupancy.parquet": (Aim("CO2", time="date"), 120),
}
HELD_BACK = {
    "field/cells.parquet": (Aim("avg_inten_ch_1", "class"), None),
    "field/caravan.parquet": (Aim("MOPLLAAG", "MOSHOOFD"), None),
    "field/flights.parquet": (Aim("air_time", "origin"), None),
    "fire_toronto.parquet": (Aim("Number_of_responding_personnel", "Initial_CAD_Event_Type"), None),
    "dispatch_montgomery.parquet": (Aim("lat", "twp"), None),
    "ozone_eighthr.parquet": (Aim("T_PK"), None),
    "field/texas_housing.parquet": (Aim("median", None, "city", None, "date"), None),
    "water_quality_gecco2018.parquet": (Aim("Fm", time="Time"), 120),
    "as_saved/brent_spot.csv": (Aim("Series ID: PET.RBRTE.D Dollars per Barrel", time="Day", clustering=True), 60),
}


def read(path, aim, stretch):
    frame = sm.read(path)
    if stretch:
        others = [name for name in frame if name not in (aim.time, aim.number)]
        in_order = frame.sort_values(aim.time, ignore_index=True)
        return in_order[[aim.time, aim.number, *others[: COLUMNS_OF_A_SERIES - 1]]]
    if "abalone" in path.name:  # a formula to break
        return frame.assign(total=(frame["Rings"] * frame["Height"] * 1000).round(2))
    return frame


def by_subject(frame, aim, rng):
    """The real, the fresh and the held-out side, each with its own subjects."""
    subjects = pd.factorize(frame[aim.key])[0] if aim.key else np.arange(len(frame))
    count, rows = subjects.max() + 1, STEPS_A_SIDE if aim.time else ROWS_A_SIDE
    parts = rng.permutation(count)[subjects] // int(count * min(rows / len(frame), 1 / 3))
    return [frame[parts == part].reset_index(drop=True) for part in range(3)]


def neighbours(frame, stretch, rng):
    """Two equally long parts of a series, one after the other."""
    length = min(STEPS_A_SIDE, len(frame) // 2)
    length = max(length // stretch, 1) * stretch
    start = rng.integers((len(frame) - 2 * length) // stretch + 1) * stretch
    return [frame[first : first + length].reset_index(drop=True) for first in (start, start + length)]


def dealt_out(frame, aim, stretch, rng):
    """Of every two stretches, each side gets one. Both go on one clock, so they share the trend but no event."""
    both = pd.concat(neighbours(frame, stretch, rng), ignore_index=True)
    pairs, is_second = np.divmod(both.index // stretch, 2)
    is_real = is_second == rng.integers(2, size=pairs.max() + 1)[pairs]
    clock = both[aim.time][: len(both) // 2]
    return [both[side].reset_index(drop=True).assign(**{aim.time: clock}) for side in (is_real, ~is_real)]


def judge_of(real, holdout, aim):
    """The verdict on quality as `evaluate` reaches it, without the time that privacy and pictures take."""
    layout = {"kind": "series", "time": aim.time, "entity": aim.key or False} if aim.time else {"kind": "table"}
    featurizer = Featurizer(prepare(real, subject=aim.key, **layout))
    scorer = Scorer(featurizer, None if holdout is None else featurizer.view(holdout), None, 0)
    measures = scorer.measures.strict() + scorer.measures.of_distributions()
    needed = [measure for measure in measures if measure.names[0] in ("detector_auc", "precision")]

    def judge(fake):
        view = featurizer.view(fake)
        return judge_quality(Evidence(scorer, view, scorer.score(view, needed), (real, fake)))

    return judge


def false_alarms(frame, aim, stretch, trials):
    """Trials take turns: with a holdout and without; or, for one long series, on the same dates and on later ones."""
    for trial in range(trials):
        rng, is_odd = np.random.default_rng(trial), trial % 2 == 1
        if stretch:
            real, fresh = neighbours(frame, stretch, rng) if is_odd else dealt_out(frame, aim, stretch, rng)
            kind, holdout = "long series, " + ("later dates" if is_odd else "same dates"), None
        else:
            real, fresh, held = by_subject(frame, aim, rng)
            kind, holdout = "entities" if aim.time else "tables", None if is_odd else held
        verdict = judge_of(real, holdout, aim)(fresh)
        texts = " ".join(finding.text for finding in verdict.findings) or verdict.doubt
        yield {"kind": kind, "status": verdict.status, "text": texts}


def planted(frame, aim, stretch, strengths):
    """A fault counts as named only by a kind of finding that the sound data does not get for that column."""
    rng = np.random.default_rng(0)
    real, fresh, holdout = [*dealt_out(frame, aim, stretch, rng), None] if stretch else by_subject(frame, aim, rng)
    judge = judge_of(real, holdout, aim)
    trials = [(fault, judge, fresh) for fault in (faults.IN_SERIES if aim.time else faults.IN_TABLES)]
    if aim.cycle:
        meter, other = (side[[aim.time]].assign(**{aim.number: side[aim.number].cumsum()}) for side in (real, fresh))
        trials.append((faults.counter_falls, judge_of(meter, None, aim), other))
    usual = {}
    for fault, judge, sound in trials:
        for strength in strengths:
            if made := fault(sound, aim, strength, rng):
                if judge not in usual:
                    usual[judge] = judge(sound).findings
                name = f"'{made[1]}"
                known = {finding.code for finding in usual[judge] if name in finding.text}
                codes = [f.code for f in judge(made[0]).findings if name in f.text and f.code not in known]
                yield {"fault": fault.__name__, "strength": strength, "named": bool(codes), "text": ", ".join(codes)}


def gather(measure, folder, data_sets, verbose, setting):
    rows = []
    for file, (aim, stretch) in data_sets.items():
        for row in measure(read(folder / file, aim, stretch), aim, stretch, setting):
            rows.append(row | {"data": Path(file).stem})
            if verbose:
                print(*rows[-1].values(), sep=" | ", flush=True)
    return pd.DataFrame(rows)


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("folder", type=Path)
    parser.add_argument("--quick", action="store_true", help="two trials of fresh data, and only the full strength")
    parser.add_argument("--only", nargs="+", default=[""], help="parts of data sets' names")
    parser.add_argument("--part", choices=["alarms", "faults"])
    parser.add_argument("--verbose", action="store_true")
    asked = parser.parse_args()
    for title, listed in (("Tuned on", TUNED_ON), ("Held back", HELD_BACK)):
        data_sets = {file: plan for file, plan in listed.items() if any(word in file for word in asked.only)}
        if not data_sets:
            continue
        print(f"\n{title}: {', '.join(Path(file).stem for file in data_sets)}")
        if asked.part != "faults":
            found = gather(false_alarms, asked.folder, data_sets, asked.verbose, 2 if asked.quick else TRIALS)
            print(pd.crosstab(found["kind"], found["status"], margins=True))
            print(f"False alarms: {(found['status'] == 'failed').mean():.1%}")
        if asked.part != "alarms":
            found = gather(planted, asked.folder, data_sets, asked.verbose, STRENGTHS[: 1 if asked.quick else None])
            named = found.pivot_table("named", "fault", "strength", margins=True).drop(columns="All")
            weakest = found[found["named"]].groupby(["fault", "data"])["strength"].min()
            print("The share named by column at each strength, and the median of the weakest strength caught:")
            print(named.assign(weakest=weakest.groupby("fault").median()).round(2))
            print(f"Missed at full strength: {1 - found['named'][found['strength'] == 1].mean():.1%}")


if __name__ == "__main__":
    main()
