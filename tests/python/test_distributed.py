"""torchrun with DDP, on gloo."""

import sys
from concurrent.futures import ThreadPoolExecutor

import pytest
from support import CPU_ONLY, ROOT, cli, record, view, write_script

TORCHRUN = ["--", sys.executable, "-m", "torch.distributed.run", "--standalone", "--nproc-per-node", "2"]
DDP_TRAIN = ROOT / "tests/workloads/ddp_train.py"


@pytest.mark.parametrize("flags", [[], pytest.param(["--compile"], marks=pytest.mark.slow)])
def test_ranks_are_told_apart_and_equal_regions_measured_once(tmp_path, flags):
    run = record(tmp_path, "--providers", "eager", *TORCHRUN, DDP_TRAIN, *flags, whole_step=True, **CPU_ONLY)
    regions = view(run)
    by_op = {op: row for row in regions for op in row["ops"] if row["direction"] == "forward"}
    assert by_op["abs"]["region"] != by_op["sqrt"]["region"]  # The all-reduce lies between them.
    assert by_op["tanh"]["ranks"] == ["0", "1"]
    assert by_op["cos"]["ranks"] == ["1"]
    assert {row["calls"] for row in regions} == {1}
    assert len(view(run, "timings", status="ok", cache="cold")) == len(regions)
    assert "others waiting" in view(run, "problems", kind="whole step")[0]["message"]


@pytest.mark.slow
def test_a_rank_that_waits_for_a_stopped_one_is_ended(tmp_path):
    source = """
        import time, torch, torch.distributed as dist
        dist.init_process_group("gloo")
        for _ in range(5 if dist.get_rank() == 0 else 1):
            torch.nn.Tanh()(torch.rand(8))
        time.sleep(3600)  # NCCL waits so for a rank that has gone.
    """
    run = record(tmp_path, "--providers", "eager", *TORCHRUN, write_script(tmp_path, source), **CPU_ONLY)
    assert [row["ranks"] for row in view(run)] == [["0", "1"]]


@pytest.mark.slow
def test_the_runs_of_two_nodes_merge(tmp_path):
    def record_node(rank):
        job = {"RANK": str(rank), "WORLD_SIZE": "2", "STORE": f"file://{tmp_path}/store"}
        folder = tmp_path / str(rank)
        folder.mkdir()
        return record(folder, "--providers", "eager", script, **job, **CPU_ONLY)

    joining = 'init_process_group("gloo", os.environ["STORE"], rank=int(os.environ["RANK"]), world_size=2)'
    source = DDP_TRAIN.read_text().replace('init_process_group("nccl" if gpu else "gloo")', joining)
    script = write_script(tmp_path, source)
    with ThreadPoolExecutor() as pool:
        runs = list(pool.map(record_node, (0, 1)))
    cli("import", "-o", tmp_path / "job.fusescope", *runs)
    regions = view(tmp_path / "job.fusescope")
    assert {tuple(row["ranks"]) for row in regions} >= {("0", "1"), ("1",)}
    assert len(view(tmp_path / "job.fusescope", "timings", status="ok", cache="cold")) == len(regions)
