import pytest
import torch

from fusescope.availability import thunder_failure


@pytest.fixture(scope="session", autouse=True)
def _gpu():
    if not torch.cuda.is_available():
        pytest.skip("needs an NVIDIA GPU")


@pytest.fixture(scope="session")
def nvfuser():
    if failure := thunder_failure(torch.device("cuda")):
        pytest.skip(failure)
