"""Networks beside whatever else the caller, or the machine, is doing."""

import itertools
import threading

import numpy as np
import psutil
import pytest
import torch

import synthmark as sm
from synthmark.nn import spinning
from synthmark.streams import DSNClassifier

X = sm.kernels.simulate_arima(120, ar=[0.7], paths=2, random_state=0).T
NETWORKS = [method.name for method in sm.methods() if method.needs_torch and "." not in method.name]
every_mode = pytest.mark.parametrize("mode", [torch.no_grad, torch.inference_mode])


def fitted(name):
    options = {"iterations": 2} if name in ("timegan", "rtsgan") else {"epochs": 1}
    options |= {"timesteps": 5} if name in ("tabddpm", "tinydiff") else {}
    return sm.generator(name, random_state=0, **options).fit(X)


@every_mode
@pytest.mark.parametrize("name", NETWORKS)
def test_a_network_trains_alike_where_the_caller_has_turned_gradients_off(name, mode):
    with mode():
        fake = fitted(name).sample(30)
        assert not torch.is_grad_enabled()
    np.testing.assert_array_equal(fake, fitted(name).sample(30))


@every_mode
def test_so_does_the_classifier(mode):
    def probabilities():
        return DSNClassifier(steps=3, random_state=0).fit(X, X[:, 0] > 1).predict_proba(X)

    with mode():
        inside = probabilities()
    np.testing.assert_array_equal(inside, probabilities())


@pytest.mark.skipif(spinning._gnu_openmp() is None, reason="torch has no GNU OpenMP here")
def test_a_busy_machine_gets_more_openmp_threads_than_cores(monkeypatch):
    process, threads = psutil.Process(), []

    class FinishedAfterOneLook(threading.Event):
        def wait(self, timeout):
            threads.append({thread.id for thread in process.threads()})
            if len(threads) == 2:
                self.set()
            return self.is_set()

    monkeypatch.setattr(spinning, "_preemptions", itertools.count(step=1000).__next__)
    watcher = threading.Thread(target=spinning._watch, args=(spinning._gnu_openmp(), FinishedAfterOneLook()))
    watcher.start()
    watcher.join()
    assert len(threads[1] - threads[0]) >= len(process.cpu_affinity())
