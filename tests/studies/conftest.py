import pytest

from synthmark.generators.base import Generator


@pytest.fixture(autouse=True)
def _nothing_is_withheld(monkeypatch):
    """Studies follow their papers, so each fit in these tests must have min_subjects=1."""
    fit_dataset, found = Generator.fit_dataset, set()

    def watched(model, data, *others):
        if model.time_limit != 0:  # that is the warm-up, on noise
            found.add(data.schema.min_subjects)
        return fit_dataset(model, data, *others)

    monkeypatch.setattr(Generator, "fit_dataset", watched)
    yield
    assert found <= {1}
