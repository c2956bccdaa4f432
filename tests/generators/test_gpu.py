"""These skip without a GPU."""

import os
import subprocess
import sys

import pandas as pd
import pytest
import torch

import synthmark as sm
from synthmark.nn import checkpoint
from synthmark.streams import DSNClassifier
from tests import samples
from tests.generators.test_contract import make
from tests.streams.test_dsn import events

pytestmark = pytest.mark.skipif(not torch.cuda.is_available(), reason="needs a GPU")
NETWORKS = [method for method in sm.methods() if method.needs_torch]


def real_data(method):
    return samples.table(3000) if "table" in method.kinds else samples.log()


@pytest.mark.parametrize("method", NETWORKS, ids=lambda method: method.name)
def test_training_and_sampling_repeat(method):
    torch.cuda.reset_peak_memory_stats()
    before = torch.cuda.memory_allocated()
    first, second = (make(method.name, device="cuda").fit(real_data(method)).sample(500) for _ in range(2))
    assert torch.cuda.max_memory_allocated() > before
    pd.testing.assert_frame_equal(first, second)


def test_dsn_learns():
    x, y = events()
    assert DSNClassifier(device="cuda", random_state=0).fit(x, y).score(x, y) > 0.85


def test_models_trained_on_a_gpu_load_without_one(tmp_path):
    for method in NETWORKS:
        make(method.name, device="cuda").fit(real_data(method)).save(tmp_path / f"{method.name}.synth")
    code = (
        "import sys, torch, synthmark; print(torch.cuda.is_available(), "
        "{len(synthmark.load(p).sample(9)) for p in sys.argv[1:]})"
    )
    output = subprocess.check_output(
        [sys.executable, "-c", code, *tmp_path.iterdir()], env=os.environ | {"CUDA_VISIBLE_DEVICES": ""}
    )
    assert output.split() == [b"False", b"{9}"]


@pytest.mark.parametrize("device", ["cuda", "cpu"])
def test_a_checkpoint_resumes_on_either_device(device, tmp_path, monkeypatch):
    real, save, steps = samples.table(3000), checkpoint.Checkpoint.save, []

    def interrupted(self, tensors, place):
        save(self, tensors, place)
        steps.append(place["step"])
        if len(steps) == 1:
            raise KeyboardInterrupt

    monkeypatch.setattr(checkpoint, "SECONDS_BETWEEN", 0)
    monkeypatch.setattr(checkpoint.Checkpoint, "save", interrupted)
    with pytest.raises(KeyboardInterrupt):
        make("tvae", device="cuda", checkpoint=tmp_path / "c").fit(real)
    make("tvae", device=device, checkpoint=tmp_path / "c").fit(real)
    assert steps == [6, 12, 18]
