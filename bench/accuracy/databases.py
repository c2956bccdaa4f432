"""The figures of docs/databases.md, on a folder of Parquet tables with NAME_keys.json beside it.

python -m bench.accuracy.databases FOLDER [--share 0.1] [--methods trees,sdv.hma,mostlyai] [--tables a,b] [--scaling]
"""

import argparse
import json
import time
import tracemalloc
from pathlib import Path

import numpy as np

import synthmark as sm
from synthmark.evaluation.databases.scores import likeness
from synthmark.evaluation.databases.side import Side
from synthmark.schema.database.inference import prepare_database
from synthmark.schema.database.keys import ORPHAN, count_repeats
from synthmark.schema.database.splits import split_by_subject


def load(folder, names):
    tables = {name: frame for name, frame in sm.read_tables(folder).items() if not names or name in names}
    keys = json.loads(folder.with_name(f"{folder.name}_keys.json").read_text())
    return tables, {
        "primary_keys": {name: key for name, key in keys["primary_keys"].items() if name in tables},
        "foreign_keys": [key for key in keys["foreign_keys"] if key[0] in tables and key[2] in tables],
    }


def part(tables, keys, share):
    """A share of the subjects, with their descendants."""
    if share == 1:
        return tables
    return split_by_subject(prepare_database(tables, **keys), share, np.random.default_rng(0))[1]


def generate(method, tables, keys):
    """The synthetic tables, and the seconds on the clock and of the processor."""
    clock, processor = time.perf_counter(), time.process_time()
    fake = sm.generator(method, random_state=0).fit(tables, **keys).sample()
    return fake, time.perf_counter() - clock, time.process_time() - processor


def count_rows(tables):
    return sum(map(len, tables.values()))


def print_scores(methods, tables, keys):
    database = prepare_database(tables, **keys)
    real, schema = Side.of(database, tables, "real"), database.schema
    print(f"{count_rows(tables):,} rows")
    for method in methods:
        fake, clock, processor = generate(method, tables, keys)
        side = Side.of(database, fake, method)
        orphans = sum(np.count_nonzero(side.lineage.rows_of(key) == ORPHAN) for key in schema.foreign_keys)
        repeats = sum(count_repeats(fake[name], key) for name, key in schema.primary_keys.items())
        scores = ", ".join(f"{name} {value:.3f}" for name, value in likeness(real, side, 0).scores.items())
        print(
            f"{method}: {orphans} orphans, {repeats} repeated keys, {scores}; {clock:.1f} s ({processor:.1f} s of CPU)"
        )


def print_scaling(tables, keys):
    """Memory is traced in a run of its own, since tracing takes time."""
    for size in (part(tables, keys, 0.1), tables):
        _, clock, processor = generate("trees", size, keys)
        tracemalloc.start()
        generate("trees", size, keys)
        peak = tracemalloc.get_traced_memory()[1]
        tracemalloc.stop()
        print(f"{count_rows(size):,} rows: {clock:.1f} s ({processor:.1f} s of CPU), peak {peak / 1e6:,.0f} MB")


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("folder", type=Path)
    parser.add_argument("--share", type=float, default=1.0, help="of the subjects")
    parser.add_argument("--methods", default="trees")
    parser.add_argument("--tables", default="", help="only these")
    parser.add_argument("--scaling", action="store_true", help="time and memory at a tenth and at full size")
    arguments = parser.parse_args()
    tables, keys = load(arguments.folder, list(filter(None, arguments.tables.split(","))))
    tables = part(tables, keys, arguments.share)
    if arguments.scaling:
        print_scaling(tables, keys)
    else:
        print_scores(arguments.methods.split(","), tables, keys)


if __name__ == "__main__":
    main()
