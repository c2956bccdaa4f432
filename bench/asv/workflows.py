import tempfile
from pathlib import Path

import synthmark as sm

from .common import VERSION, log, table


class Files:
    version = VERSION

    def setup(self):
        self.folder = tempfile.TemporaryDirectory()
        self.csv, self.synth = Path(self.folder.name, "t.csv"), Path(self.folder.name, "m.synth")
        table(100_000).to_csv(self.csv, index=False)
        self.model = sm.generator("pvsgen", random_state=0).fit(log(3000))

    def teardown(self):
        self.folder.cleanup()

    def time_read(self):
        sm.read(self.csv)

    def peakmem_read(self):
        sm.read(self.csv)

    def time_save_and_load(self):
        self.model.save(self.synth)
        sm.load(self.synth)


class Evaluate:
    version = VERSION
    params = [["table", "series"], [5000, 50_000]]

    def setup(self, kind, n):
        self.sides = [{"table": table, "series": log}[kind](n, seed) for seed in range(3)]

    def time_evaluate(self, kind, n):
        sm.evaluate(*self.sides)

    def peakmem_evaluate(self, kind, n):
        sm.evaluate(*self.sides)


class Commands:
    version = VERSION
    timeout = 300
    repeat = 1

    def time_compare_and_report(self):
        with tempfile.TemporaryDirectory() as folder:
            sm.compare(log(2000), ["pvsgen", "arima"], repeats=1).save(folder)

    def time_pvsgen_study(self):
        from synthmark.studies.pvsgen import run as pvsgen

        pvsgen.reproduce(protocol=pvsgen.Protocol(12, 1, None, 200, 1), lstm={"epochs": 1})

    def timeraw_command_line_start(self):
        return "import synthmark.cli"

    def timeraw_first_fit(self):
        return "import numpy, synthmark; synthmark.generator('trees').fit(numpy.random.rand(200, 3)).sample()"
