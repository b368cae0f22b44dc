"""How right the timer and the verdict are on this GPU: python tests/benchmarks/timer_accuracy.py"""

import argparse
import sys
import time
from collections import Counter
from pathlib import Path

import torch

import fusescope
from fusescope import native, sampling

sys.path.insert(0, str(Path(__file__).parents[1] / "gpu"))
from spin import spinner

DEVICE = "cuda:0"


def report(label, figures, target, met):
    print(f"{label}: {figures}; target {target}: {'met' if met else 'MISSED'}", flush=True)
    return met


def known_durations():
    from triton.testing import do_bench

    for duration_us in (10, 100, 1000):
        spin = spinner(duration_us)
        read_us = fusescope.benchmark(spin, device=DEVICE).median_us
        peer_us = 1000 * do_bench(spin, return_mode="median")
        met = abs(read_us - duration_us) <= 2 + 0.01 * duration_us
        yield report(f"spin {duration_us} us", f"{read_us:.2f} us (do_bench {peer_us:.2f})", "2 us + 1%", met)


def host_delay():
    from triton.testing import do_bench

    def delayed(x):
        end = time.perf_counter() + 200e-6
        while time.perf_counter() < end:
            pass
        return x.sin()

    x = torch.rand(1 << 20, device=DEVICE)
    plain, late = (fusescope.benchmark(function, (x,), precision=0.002) for function in (torch.sin, delayed))
    peer_us = [1000 * do_bench(lambda f=f: f(x), return_mode="median") for f in (torch.sin, delayed)]
    change = late.median_us / plain.median_us - 1
    figures = (
        f"device {plain.median_us:.2f} to {late.median_us:.2f} us ({change:+.1%}), "
        f"wall {plain.wall_us:.0f} to {late.wall_us:.0f} us (do_bench {peer_us[0]:.1f} to {peer_us[1]:.1f})"
    )
    yield report("200 us host delay", figures, "under 2%", abs(change) < 0.02)


def compare(subject, rival, **options):
    """The row that a recording would give."""
    measurements = sampling.sample(DEVICE, [sampling.Workload(subject), sampling.Workload(rival)], **options)
    named = zip(measurements, ("inductor", "eager"), strict=True)
    run = {
        "devices": [native.call("device", device=DEVICE)],
        "regions": [{"id": "trial", "device": DEVICE, "calls": 1}],
        "measurements": [measurement | {"region": "trial", "provider": name} for measurement, name in named],
    }
    return native.call("view", run=run, name="regions")[0]


def verdicts(trials):
    """Both use a real memory-bound kernel, whose times vary as a spinning one's do not."""
    pool = torch.rand(1 << 27, device=DEVICE)
    elements = 1 << 24
    for _ in range(3):
        elements = (
            round(elements * 50 / fusescope.benchmark(torch.neg, (pool[:elements],)).median_us / 1024) * 1024
        )
    x = pool[:elements]
    # Time is not quite proportional to size, so long runs find the size that comes nearest to 3% from below.
    larger = [
        pool[: elements + elements * thousandths // 1000 // 1024 * 1024] for thousandths in range(16, 50, 2)
    ]
    ratios = [compare(y.neg, x.neg, least_samples=300)["ratio"] for y in larger]
    more = larger[ratios.index(max(ratio for ratio in ratios if ratio <= 1.03))]

    rows = [compare(x.neg, x.neg) for _ in range(trials)]
    words = Counter(row["verdict"] for row in rows)
    false_alarms = words["faster"] + words["slower"]
    yield report(f"itself, {trials} trials", dict(words), "at most 1% decided", false_alarms <= trials / 100)

    rows = [compare(more.neg, x.neg) for _ in range(trials // 5)]
    words = Counter(row["verdict"] for row in rows)
    middle = sorted(rows, key=lambda row: row["ratio"])[len(rows) // 2]
    figures = f"{dict(words)}, median ratio {middle['ratio']:.3f} on {middle['eager_us']:.1f} us"
    yield report(f"3% slower, {len(rows)} trials", figures, "95% found", words["slower"] >= 0.95 * len(rows))


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--trials", type=int, default=500)
    trials = parser.parse_args().trials
    print(torch.cuda.get_device_name(), "torch", torch.__version__)
    results = [*known_durations(), *host_delay(), *verdicts(trials)]
    return 0 if all(results) else 1


if __name__ == "__main__":
    sys.exit(main())
