"""The UCI EEG Database as it is shipped: a tar archive with a compressed text file for each trial."""

import gzip
import io
import re
import tarfile
from pathlib import Path

import pandas as pd

_TRIAL_FILE = re.compile(r"(?:^|/)(?P<subject>\w+)\.rd\.\d+(?P<compressed>\.gz)?$")
_FIELDS = ["trial", "channel", "step", "value"]  # of each line that is no comment


def read_trials(path: Path) -> pd.DataFrame:
    """`subject`, `trial`, and a column for each channel, with a row for each step."""
    trials = []
    with tarfile.open(path) as archive:
        for member in archive:
            if (name := _TRIAL_FILE.search(member.name)) and (file := archive.extractfile(member)):
                content = gzip.decompress(file.read()) if name["compressed"] else file.read()
                lines = pd.read_csv(io.BytesIO(content), sep=r"\s+", comment="#", names=_FIELDS)
                wide = lines.pivot(index=["trial", "step"], columns="channel", values="value")
                trials.append(wide.reset_index().assign(subject=name["subject"]))
    if not (trials := [trial for trial in trials if len(trial)]):  # a trial with an error has only its header
        raise ValueError(f"{path} holds no trial file, such as co2a0000364.rd.000.gz")
    return pd.concat(trials, ignore_index=True)
