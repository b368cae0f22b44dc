"""Whether Nsight Compute's counters confirm the flaw that is named first for each region with slower code.

    python tests/benchmarks/confirmed_flaws.py RUN... (needs nvFuser and `ncu`)

It exits with 1 if fewer than half of those regions have a confirmed flaw.
"""

import csv
import subprocess
import sys
import tempfile
from pathlib import Path

import fusescope

METRICS = {
    "ns": "gpu__time_duration.sum",
    "instructions": "smsp__inst_executed.sum",
    "issuing": "smsp__issue_active.avg.pct_of_peak_sustained_elapsed",
    "warps": "sm__warps_active.avg.pct_of_peak_sustained_active",
    "memory": "dram__throughput.avg.pct_of_peak_sustained_elapsed",
    "busy": "sm__cycles_active.avg.pct_of_peak_sustained_elapsed",
    "doubles": "smsp__inst_executed_pipe_fp64.sum",
    "specials": "smsp__inst_executed_pipe_xu.sum",
    "spilled": "l1tex__t_sectors_pipe_lsu_mem_local_op_st.sum",
    "conflicts": "l1tex__data_bank_conflicts_pipe_lsu_mem_shared.sum",
    "passes": "l1tex__data_pipe_lsu_wavefronts_mem_shared.sum",
    "passing": "l1tex__data_pipe_lsu_wavefronts.avg.pct_of_peak_sustained_elapsed",
    "loads": "l1tex__t_requests_pipe_lsu_mem_global_op_ld.sum",
    "stores": "l1tex__t_requests_pipe_lsu_mem_global_op_st.sum",
    "loaded": "l1tex__t_sectors_pipe_lsu_mem_global_op_ld.sum",
    "stored": "l1tex__t_sectors_pipe_lsu_mem_global_op_st.sum",
}
SATURATED_PERCENT = 80


def runs_more_instructions(slow, fast):
    return slow["instructions"] > 1.2 * fast["instructions"] and slow["issuing"] > 50


def leaves_gpu_idle(slow, fast):
    return slow["busy"] < 0.8 * fast["busy"]


# Each gets the counters of the kernel that loses most, and of its counterpart.
CONFIRMATIONS = {
    "double precision": lambda slow, fast: slow["doubles"] > 2 * fast["doubles"],
    "spills": lambda slow, fast: slow["spilled"] > 2 * fast["spilled"],
    "few blocks": leaves_gpu_idle,
    "last wave": leaves_gpu_idle,
    "uncoalesced": lambda slow, fast: (
        slow["loaded"] + slow["stored"] > 1.5 * (fast["loaded"] + fast["stored"])
    ),
    "bank conflicts": lambda slow, fast: (
        slow["conflicts"] > max(slow["passes"] / 2, 2 * fast["conflicts"]) and slow["passing"] > 60
    ),
    "narrow accesses": lambda slow, fast: (
        slow["loads"] + slow["stores"] > 2 * (fast["loads"] + fast["stores"])
    ),
    "recomputation": lambda slow, fast: slow["specials"] > 2 * fast["specials"],
    "64-bit indexing": runs_more_instructions,
    "instructions": runs_more_instructions,
    "occupancy": lambda slow, fast: (
        slow["warps"] < fast["warps"] / 1.5 and max(slow["memory"], slow["issuing"]) < SATURATED_PERCENT
    ),
}


def slower_code(run):
    """The firm gaps between the two compilers whose main cause is their kernels."""
    regions = {row["region"]: row for row in run.view("regions")}
    return [
        regions[row["region"]] | row
        for row in run.view("causes")
        if (row["basis"], row["main"]) == ("device", "kernels")
        and {row["loser"], row["winner"]} == {"nvfuser", "inductor"}
        and regions[row["region"]]["verdict"] in ("slower", "faster")
        and row["gap_us"] > 0
    ]


def replay(path):
    """Runs each loser and winner once where Nsight Compute is watching, in a range with its name."""
    import torch

    from fusescope.regions.programs import Programs
    from fusescope.worker.inductor import Inductor
    from fusescope.worker.nvfuser import Nvfuser

    run = fusescope.open(path)
    for row in filter(lambda own: own["flaws"], slower_code(run)):
        programs = Programs.of(run.region(row["region"]))
        inputs = programs.make_inputs()
        providers = {
            "nvfuser": Nvfuser(programs, inputs),
            "inductor": Inductor(programs, "thunder", inputs, ""),
        }
        for name, provider in providers.items():
            (call := provider.bind(inputs))()
            torch.cuda.synchronize()
            with torch.cuda.profiler.profile(), torch.cuda.nvtx.range(f"{row['region']}-{name}"):
                call()
                torch.cuda.synchronize()


def launches_of(path):
    options = "--clock-control none --profile-from-start off --nvtx --print-units base --csv --page raw"
    with tempfile.TemporaryDirectory() as folder:
        log = Path(folder, "log.csv")
        command = ["ncu", *options.split(), "--metrics", ",".join(METRICS.values()), "--log-file", log]
        subprocess.run([*command, sys.executable, __file__, "--replay", path], check=True)
        return list(csv.DictReader(line for line in log.read_text().splitlines() if line.startswith('"')))


def kernels_of(launches, name):
    own = [row for row in launches if any(name in cell for cell in row.values())]
    kernels = [{key: float(row[metric].replace(",", "")) for key, metric in METRICS.items()} for row in own]
    return sorted(kernels, key=lambda kernel: -kernel["ns"])


def furthest_pair(losers, winners):
    """Kernels are paired by the order of their times, as fusescope pairs them."""
    lost_ns = [
        own["ns"] - (winners[place]["ns"] if place < len(winners) else 0) for place, own in enumerate(losers)
    ]
    place = lost_ns.index(max(lost_ns))
    return losers[place], winners[place if place < len(winners) else 0]


def confirmations(path):
    launches = launches_of(path)
    for row in slower_code(fusescope.open(path)):
        title = f"{row['name']} {row['region']}, {row['loser']} loses {row['gap_us']:.1f} us"
        if not row["flaws"]:
            print(f"{title}: no flaw is named")
            yield False
            continue
        slow, fast = furthest_pair(
            *(kernels_of(launches, f"{row['region']}-{row[side]}") for side in ("loser", "winner"))
        )
        yield (is_confirmed := CONFIRMATIONS[row["flaws"][0]](slow, fast))
        print(f"{title}: {row['flaws'][0]} is {'' if is_confirmed else 'NOT '}confirmed")
        print("   ", ", ".join(f"{key} {slow[key]:.3g}/{fast[key]:.3g}" for key in METRICS), flush=True)


if __name__ == "__main__":
    if sys.argv[1] == "--replay":
        sys.exit(replay(sys.argv[2]))
    results = [own for path in sys.argv[1:] for own in confirmations(path)]
    print(f"{sum(results)} of {len(results)} regions have a confirmed flaw (target half).")
    sys.exit(2 * sum(results) < len(results))
