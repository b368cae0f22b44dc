"""Faults that other GPU timers have had. How accurate the times are is a matter for tests/benchmarks."""

import subprocess
import sys
import time

import pytest
import torch
from spin import crowded_kernel, spinner
from support import ROOT, record, view, write_script

import fusescope


def run_python(tmp_path, source):
    """CUPTI's state is the process's, so these cases get a process each."""
    command = [sys.executable, write_script(tmp_path, source)]
    done = subprocess.run(command, capture_output=True, text=True, cwd=tmp_path)
    assert done.returncode == 0, done.stderr
    return done.stdout


def test_a_host_delay_moves_only_wall_time():
    spin = spinner(20)
    delayed = fusescope.benchmark(lambda: (time.sleep(0.002), spin()), device="cuda")
    assert 20 <= delayed.median_us < 40
    assert delayed.wall_us > 2000


def test_times_after_idling_and_after_load_agree_or_are_flagged():
    x = torch.rand(1 << 24, device="cuda")
    fusescope.benchmark(torch.sin, (x,))
    time.sleep(3)
    idle = fusescope.benchmark(torch.sin, (x,))
    matrix = torch.rand(8192, 8192, device="cuda", dtype=torch.bfloat16)
    for _ in range(1000):
        matrix @ matrix
    loaded = fusescope.benchmark(torch.sin, (x,))
    flagged = any(row["kind"] in ("clocks", "unsettled") for row in idle.problems + loaded.problems)
    assert flagged or loaded.median_us == pytest.approx(idle.median_us, rel=0.05)


def test_kernels_of_autograds_thread_and_of_cuda_graphs_are_counted():
    x = torch.rand(1 << 20, device="cuda", requires_grad=True)
    result = fusescope.benchmark(lambda x: x.sin().sum().backward(), (x,))
    assert any("cos" in row["kernel"] for row in result.kernels)
    assert x.grad is None

    graph = torch.cuda.CUDAGraph()
    with torch.no_grad(), torch.cuda.graph(graph):
        x.sin().exp().neg()
    assert len(fusescope.benchmark(graph.replay, device="cuda").kernels) == 3


def test_a_sample_that_records_a_graph_is_rejected():
    x = torch.rand(1 << 20, device="cuda")
    stream = torch.cuda.Stream()
    calls = 0

    def sometimes_recording(x):
        nonlocal calls
        calls += 1
        x.add_(1)  # An update in place makes each sample one call.
        if calls % 7 == 0:
            graph = torch.cuda.CUDAGraph()
            with torch.cuda.stream(stream):
                graph.capture_begin()
                x.sin_()
                graph.capture_end()

    result = fusescope.benchmark(sometimes_recording, (x,))
    assert "rejected samples" in [row["kind"] for row in result.problems]
    assert len(result.kernels) == 1


def test_times_are_right_after_torch_profiler_and_refused_within_it(tmp_path):
    source = f"""
        import sys, torch, fusescope
        sys.path.insert(0, "{ROOT}/tests/gpu")
        from spin import spinner
        spin = spinner(100)
        with torch.profiler.profile():
            spin()
            try:
                fusescope.benchmark(spin, device="cuda")
            except fusescope.MeasureError as error:
                print(error)
        print(fusescope.benchmark(spin, device="cuda").median_us)
        with torch.profiler.profile() as later:
            spin()
            torch.cuda.synchronize()
        print(sum(event.device_time for event in later.events() if event.name == "spin_kernel"))
    """
    refusal, ours_us, theirs_us = run_python(tmp_path, source).splitlines()
    assert "torch.profiler is running" in refusal
    assert float(ours_us) == pytest.approx(100, abs=3)
    assert float(theirs_us) == pytest.approx(100, abs=10)


def test_another_cupti_client_is_named(tmp_path):
    source = """
        import ctypes, torch, fusescope
        x = torch.rand(16, device="cuda")
        cupti = ctypes.CDLL(f"libcupti.so.{torch.version.cuda.split('.')[0]}")
        callback = ctypes.CFUNCTYPE(None)(lambda: None)
        assert cupti.cuptiSubscribe(ctypes.byref(ctypes.c_void_p()), callback, None) == 0
        try:
            fusescope.benchmark(torch.sin, (x,))
        except fusescope.MeasureError as error:
            print(error)
    """
    assert "Another profiler holds CUPTI" in run_python(tmp_path, source)


def test_a_script_with_its_own_profiler_is_recorded(tmp_path):
    source = """
        import torch
        x = torch.rand(1 << 28, device="cuda")
        with torch.profiler.profile():
            torch.nn.Sigmoid()(x)
    """
    run = record(tmp_path, "--regions", "fx", write_script(tmp_path, source))
    # A time in the wrong unit would be off by the processor's gigahertz.
    assert [60 < row["peak_percent"] < 100 for row in view(run, "timings")] == [True] * 4


def test_a_device_assert_costs_one_region(tmp_path):
    source = """
        import torch
        x = torch.rand(4096, device="cuda")
        # These two are equal, so each index is 0. Regenerated, they differ, and the indices run wild.
        halves = (torch.arange(4096, device="cuda") % 2).float()
        torch.compile(lambda x, a, b: x[((a - b).abs() * 1e9).long()])(x, halves, halves.clone())
        torch.compile(lambda x: x.cos() * 2)(x)
    """
    run = record(tmp_path, "--regions", "fx", write_script(tmp_path, source))
    statuses = sorted(row["status"] for row in view(run, "timings", provider="eager", cache="cold"))
    assert statuses[0].startswith("faulted on the device")
    assert statuses[1] == "ok"


def test_registers_and_spills_are_the_compilers():
    x = torch.rand(1 << 16, device="cuda")

    def launch():
        return crowded_kernel[(1,)](x, 1 << 14, num_warps=1)

    compiled = launch()
    ours, atens = fusescope.benchmark(lambda: (launch(), x.neg()), device="cuda").kernels
    assert (ours["registers"], ours["spills"]) == (compiled.n_regs, compiled.n_spills)
    assert ours["spills"] > 0
    assert atens["spills"] == 0


def test_peak_memory_is_known_under_cuda_malloc_async(tmp_path):
    script = write_script(
        tmp_path, "import torch; torch.compile(torch.sin)(torch.rand(2**20, device='cuda'))"
    )
    run = record(tmp_path, "--regions", "fx", script, PYTORCH_CUDA_ALLOC_CONF="backend:cudaMallocAsync")
    assert {row["peak_memory_bytes"] for row in view(run, "timings")} == {4 * 2**20}
