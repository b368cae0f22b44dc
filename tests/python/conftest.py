import pytest
from support import CPU_ONLY, DECODER, SMALL_TRAIN, record


@pytest.fixture(scope="session")
def decoder(tmp_path_factory):
    """The eager decoder on the CPU, with its whole step. Tests that add to it work on a copy."""
    return record(tmp_path_factory.mktemp("decoder"), DECODER, whole_step=True, **CPU_ONLY)


@pytest.fixture(scope="session")
def small(tmp_path_factory):
    return record(tmp_path_factory.mktemp("small"), SMALL_TRAIN, whole_step=True, **CPU_ONLY)
