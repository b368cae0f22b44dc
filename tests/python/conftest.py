import pytest
from support import CPU_ONLY, DECODER, record


@pytest.fixture(scope="session")
def decoder(tmp_path_factory):
    """The eager decoder on the CPU, with its whole step. Tests that add to it work on a copy."""
    return record(tmp_path_factory.mktemp("decoder"), DECODER, whole_step=True, **CPU_ONLY)
