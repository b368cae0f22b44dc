"""Recordings on a GPU that is short of memory."""

from support import assert_all_measured, cli, record, view, write_script

PROVIDERS = ["inductor", "eager"]


def test_a_region_that_does_not_fit_is_skipped_and_resumed(tmp_path):
    source = """
        import os, torch
        small, large = torch.rand(1024, device="cuda"), torch.rand(2**28, device="cuda")
        # The workers take on the script's environment.
        share = 5e8 / torch.cuda.mem_get_info()[1]
        os.environ["PYTORCH_CUDA_ALLOC_CONF"] = f"per_process_memory_fraction:{share:f}"
        torch.compile(lambda x, y: (x.sin(), y.cos()))(small, large)
    """
    run = record(tmp_path, "--regions", "fx", write_script(tmp_path, source))
    before = view(run, "timings", cache="cold")
    assert sorted(row["status"].partition(".")[0] for row in before) == [
        *["ok"] * 2,
        *["skipped: out of memory"] * 2,
    ]
    cli("record", "--resume", run)
    assert_all_measured(run, PROVIDERS)
    after = {(row["region"], row["device_us"]) for row in view(run, "timings", cache="cold")}
    assert {(row["region"], row["device_us"]) for row in before if row["status"] == "ok"} < after


def test_a_script_that_fills_the_device_leaves_nothing_skipped(tmp_path):
    source = """
        import time, torch
        x = torch.rand(2**20, device="cuda")
        function = torch.compile(lambda x: x.sin().cos())
        function(x)
        # Too little is left for a worker's context.
        rest = torch.empty(torch.cuda.mem_get_info()[0] - 2**27, dtype=torch.uint8, device="cuda")
        time.sleep(12)
    """
    assert_all_measured(record(tmp_path, "--regions", "fx", write_script(tmp_path, source)), PROVIDERS)


def test_a_script_that_runs_out_is_told_of_the_workers(tmp_path):
    script = write_script(tmp_path, "import torch; torch.empty(2**45, device='cuda')")
    assert "--no-overlap" in cli("record", script, cwd=tmp_path, status=3).stderr


def test_a_step_that_fills_the_device_is_traced(tmp_path):
    source = """
        import torch
        model = torch.nn.Linear(1024, 1024, device="cuda")
        optimizer = torch.optim.SGD(model.parameters(), 0.1)
        for step in range(1000):
            model(torch.ones(64, 1024, device="cuda")).sum().backward()
            optimizer.step()
            if step == 1:  # Less is left than a cache flush needs.
                rest = torch.empty(torch.cuda.mem_get_info()[0] - 2**26, dtype=torch.uint8, device="cuda")
    """
    cli("trace", "--for", 0, "-o", tmp_path / "run", write_script(tmp_path, source))
    assert view(tmp_path / "run", "problems", severity="error") == []
    assert "aten::addmm" in [row["op"] for row in view(tmp_path / "run", "ops")]
