import fcntl
import os
import shutil

import pytest
from support import CPU_ONLY, DECODER, SMALL_TRAIN, record

WORKER = os.environ.get("PYTEST_XDIST_WORKER")  # As "gw0"

os.environ.pop("COLUMNS", None)  # readline exports it, and tables would then be cut to fit.

if WORKER:
    # With cores of its own, a worker's measurements do not wait for another's, and no thread spins in vain.
    cores = sorted(os.sched_getaffinity(0))
    count = min(len(cores), int(os.environ["PYTEST_XDIST_WORKER_COUNT"]))
    os.sched_setaffinity(0, cores[int(WORKER.removeprefix("gw")) % count :: count])
    # Otherwise each process that compiles takes up to 20 s to try the CPU's vector instructions.
    os.environ["TORCHINDUCTOR_VEC_ISA_OK"] = "0"


def recorded_once(tmp_path_factory, script, whole_step):
    """On the CPU, for all workers. Tests that add to it work on a copy."""
    base = tmp_path_factory.getbasetemp()
    run = (base.parent if WORKER else base) / script.stem / "run.fusescope"
    run.parent.mkdir(exist_ok=True)
    with (run.parent / "lock").open("w") as lock:
        fcntl.flock(lock, fcntl.LOCK_EX)
        if not run.exists():
            shutil.move(
                record(tmp_path_factory.mktemp("draft"), script, whole_step=whole_step, **CPU_ONLY), run
            )
    return run


@pytest.fixture(scope="session")
def decoder(tmp_path_factory):
    return recorded_once(tmp_path_factory, DECODER, whole_step=True)


@pytest.fixture(scope="session")
def small(tmp_path_factory):
    return recorded_once(tmp_path_factory, SMALL_TRAIN, whole_step=False)
