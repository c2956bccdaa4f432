import pytest

import synthmark as sm
from synthmark.runtime import memory

MB = 10**6
VERSION_1 = ("4:memory:/job/step", "memory", "memory.limit_in_bytes", "memory.usage_in_bytes", "total_", 2**63 - 4096)
VERSION_2 = ("0::/job/step", "", "memory.max", "memory.current", "", "max")


@pytest.fixture(params=[VERSION_1, VERSION_2])
def write_group(request, tmp_path, monkeypatch):
    """Writes the files of a control group that uses 60 MB, of which 15 MB are cached files."""
    membership, controller, limit_file, usage_file, prefix, unlimited = request.param
    (tmp_path / "cgroup").write_text(f"1:cpu:/other\n{membership}\n")
    monkeypatch.setattr(memory, "_MEMBERSHIP", tmp_path / "cgroup")
    monkeypatch.setattr(memory, "_CGROUPS", tmp_path / "groups")

    def write(group, limit=unlimited):
        folder = tmp_path / "groups" / controller / group
        folder.mkdir(parents=True, exist_ok=True)
        (folder / limit_file).write_text(f"{limit}\n")
        (folder / usage_file).write_text(f"{60 * MB}\n")
        (folder / "memory.stat").write_text(f"anon 1\n{prefix}inactive_file {10 * MB}\n{prefix}active_file {5 * MB}\n")

    return write


@pytest.mark.parametrize("limited", ["", "job", "job/step"])
def test_a_limit_counts_at_any_level(write_group, limited):
    write_group("job/step")
    write_group(limited, 100 * MB)
    assert (memory.total_memory(), memory.free_memory()) == (100 * MB, 55 * MB)


def test_without_a_limit_it_is_the_machines(write_group):
    write_group("job/step")
    assert memory.total_memory() == memory.psutil.virtual_memory().total


def test_work_that_does_not_fit_is_refused(write_group):
    write_group("", 100 * MB)
    memory.require_memory(50 * MB, "fitting", "take a sample")
    with pytest.raises(ValueError, match=r"fitting needs about 2 GB of memory, and 0\.055 GB is free; take a sample"):
        memory.require_memory(2e9, "fitting", "take a sample")


def test_fitting_sampling_and_scoring_ask_first(monkeypatch, rng):
    x = rng.normal(size=(100, 2))
    model = sm.generator("trees").fit(x)
    monkeypatch.setattr(memory, "free_memory", lambda: 1000)
    for work in (lambda: model.fit(x), model.sample, lambda: sm.evaluate(x, x)):
        with pytest.raises(ValueError, match="GB is free"):
            work()
