import pytest

from echotrack.estimation import sizes


@pytest.fixture(autouse=True)
def few_compilations(monkeypatch):
    """Only very long jobs get kernels for their own sizes, since each takes seconds to compile."""
    monkeypatch.setattr(sizes, "LONG_JOB", 100_000)
