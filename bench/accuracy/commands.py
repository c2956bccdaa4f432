"""Each command from start to finish, on Adult and the energy log and on ten times as much.

Run: python -m bench.accuracy.commands DATA_FOLDER
"""

import os
import resource
import subprocess
import sys
import tempfile
import time
from pathlib import Path

CAP = 8 * 10**9  # bytes of address space for each command
PREPARE = """
import sys, synthmark as sm
for name, source in (("table", "adult.parquet"), ("log", "appliances_energy.parquet")):
    real = sm.read(f"{sys.argv[1]}/{source}")
    real.to_csv(f"{name}1.csv", index=False)
    sm.generator("trees", random_state=0).fit(real).sample(10 * len(real)).to_csv(f"{name}10.csv", index=False)
open("wide.csv", "w").write(("1," * 10**5 + "1\\n") * 100)
open("huge.csv", "w").truncate(10**11)
"""


def measure(*arguments):
    """Seconds, peak megabytes and the exit status."""
    started = time.perf_counter()
    process = subprocess.Popen(
        [sys.executable, *arguments],
        stdout=subprocess.DEVNULL,
        preexec_fn=lambda: resource.setrlimit(resource.RLIMIT_AS, (CAP, CAP)),
    )
    _, status, usage = os.wait4(process.pid, 0)
    return time.perf_counter() - started, usage.ru_maxrss / 1e3, os.waitstatus_to_exitcode(status)


def main(folder):
    for start in (["-c", "import numpy"], ["-c", "import synthmark.kernels"], ["-m", "synthmark", "--help"]):
        print(*start, f"{sorted(measure(*start)[0] for _ in range(15))[7] * 1e3:.0f} ms")
    subprocess.run([sys.executable, "-c", PREPARE, folder], check=True)
    lines = [
        line.format(name)
        for name in ("table1", "table10", "log1", "log10")
        for line in ("generate {}.csv -o fake.csv", "evaluate {}.csv fake.csv", "compare {}.csv --methods trees")
    ]
    for line in [*lines, "generate wide.csv -o no.csv", "generate huge.csv -o no.csv"]:
        print(
            "{}: {:.1f} s, {:,.0f} MB, status {}".format(line, *measure("-m", "synthmark", *line.split())), flush=True
        )


if __name__ == "__main__":
    data = Path(sys.argv[1]).resolve()
    with tempfile.TemporaryDirectory() as scratch:
        os.chdir(scratch)
        main(data)
