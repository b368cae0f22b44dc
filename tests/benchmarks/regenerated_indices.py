"""A Llama's regions that take integers, timed on the real ones and on those that a run's summary gives back.

    python tests/benchmarks/regenerated_indices.py

The tokens follow Zipf's law, as text does, and the ends of the rows are padding. It needs transformers, and a
GPU to itself. It exits with 1 if a time is off by more than 3%.
"""

import json
import statistics
import sys
import tempfile
from pathlib import Path

import numpy
import torch
import transformers

import fusescope
from fusescope.regions import tensors
from fusescope.regions.capture.hooks import Capture
from fusescope.regions.capture.session import Session
from fusescope.regions.programs import Programs
from fusescope.spool import Spool
from fusescope.watch.hooks import Watch

DEVICE = "cuda" if torch.cuda.is_available() else "cpu"


def recorded_with_integers():
    width, shape = (2048, (4, 1024)) if DEVICE == "cuda" else (64, (2, 64))
    config = transformers.LlamaConfig(
        num_hidden_layers=1, hidden_size=width, intermediate_size=width * 11 // 4, use_cache=False
    )
    model = transformers.AutoModelForCausalLM.from_config(config, dtype=torch.bfloat16).to(DEVICE)
    ranks = numpy.random.default_rng(0).zipf(1.1, shape) % config.vocab_size
    tokens = torch.randperm(config.vocab_size)[ranks].to(DEVICE)
    labels = tokens.masked_fill(torch.arange(shape[1], device=DEVICE) > 0.8 * shape[1], -100)
    seen, without_expansion = [], tensors.without_expansion

    def note(tensor):
        seen.extend([] if tensor.is_floating_point() else [tensor.clone()])
        return without_expansion(tensor)

    tensors.without_expansion = note
    with tempfile.TemporaryDirectory() as folder:
        with Capture(Watch.of_this_process(), Session(Spool(folder), "fx")):
            model(tokens, labels=labels).loss.backward()
        messages = map(json.loads, next(Path(folder).glob("*.jsonl")).read_text().splitlines())
    return [own["region"] for own in messages if own["event"] == "region"], seen


def real_values(definition, seen):
    return {
        value["name"]: next(
            own
            for own in seen
            if list(own.shape) == value["tensor"]["shape"]
            and all((own == number).sum() == count for number, count in value["contents"]["known"])
        )
        for value in definition["inputs"]
        if value["tensor"] and "known" in value["contents"]
    }


def races():
    """For each region with integers and each provider: a name, a function, and the two kinds of inputs."""
    regions, seen = recorded_with_integers()
    for region in regions:
        definition = json.loads(region["definition"])
        if not (real := real_values(definition, seen)):
            continue
        sides = [
            Programs(definition, own).make_inputs().arguments(definition["aten"]) for own in (real, None)
        ]
        eager = Programs(definition).aten_function()
        for provider, function in (("eager", eager), ("inductor", torch.compile(eager, dynamic=False))):
            function(*sides[0])
            yield f"{' '.join(region['ops'][:3])}, {region['direction']}, {provider}", function, sides


def main():
    compiled, worst = list(races()), 0
    print("Compiled.", flush=True)
    for name, function, sides in compiled:
        times_us = [
            [fusescope.benchmark(function, own, time_cap_s=0.05).median_us for own in sides] for _ in range(3)
        ]
        real_us, made_us = map(statistics.median, zip(*times_us, strict=True))
        print(f"{name}: {made_us:.2f} us for {real_us:.2f}: {made_us / real_us - 1:+.1%}")
        worst = max(worst, abs(made_us / real_us - 1))
    print(f"The largest difference is {worst:.1%} (target 3%).")
    sys.exit(worst > 0.03)


if __name__ == "__main__":
    main()
