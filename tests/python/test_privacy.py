"""Nothing of tests/cases/harm/private.py may be found in what fusescope makes to be passed on."""

import base64
import contextlib
import gzip
import json
import re
import sqlite3
import zlib

import pytest
import torch
from support import CASES, CPU_ONLY, ROOT, cli, view

from fusescope import native
from fusescope.regions.aten import describe_function, input_names
from fusescope.regions.inputs import Inputs


def decodings(data):
    """The bytes themselves, what they hold in base64 or zlib, and each of those read as wide integers."""
    yield from (data[start::width] for width in (1, 2, 4, 8) for start in range(width))
    for text in re.findall(rb"[A-Za-z0-9+/]{24,}={0,2}", data):
        with contextlib.suppress(ValueError, zlib.error):
            yield from decodings(zlib.decompress(base64.b64decode(text)))


def markers_in(data):
    return {marker for text in decodings(data) for marker in re.findall(rb"CANARY[A-Z]{4}", text)}


def stored(run):
    """A long value is cut into pages in the file."""
    with contextlib.closing(sqlite3.connect(run)) as database:
        return "\n".join(database.iterdump()).encode() + run.read_bytes()


def passed_on(run, folder):
    cli("report", run, "-o", folder / "report.html")
    for region in view(run):
        # The repro's own check would only take time.
        cli("repro", run, region["region"], "-o", folder / region["region"], FUSESCOPE_PYTHON="true")
    return b"".join(path.read_bytes() for path in folder.rglob("*") if path.is_file() and path != run)


@pytest.mark.parametrize("providers", ["eager", pytest.param("inductor,eager", marks=pytest.mark.slow)])
def test_no_marker_is_in_a_run_report_or_repro(tmp_path, providers):
    run = tmp_path / "run.fusescope"
    cli(
        "record",
        "-o",
        run,
        "--providers",
        providers,
        CASES / "harm/private.py",
        "--hf-token",
        "CANARYTOKEN",
        **CPU_ONLY,
    )
    assert {row["status"] for row in view(run, "timings")} == {"ok"}
    assert markers_in(stored(run) + passed_on(run, tmp_path)) == set()
    assert view(run, "facts", name="command")[0]["value"].endswith("private.py --hf-token ...")


def test_no_marker_leaves_an_old_run(tmp_path):
    run = tmp_path / "old.fusescope"
    run.write_bytes(
        gzip.decompress((ROOT / "tests/data/released/run_format_2_recorded.fusescope.gz").read_bytes())
    )
    assert len(markers_in(stored(run))) == 5
    cli("import", "-o", tmp_path / "new.fusescope", run)
    assert markers_in(passed_on(run, tmp_path) + stored(tmp_path / "new.fusescope")) == set()


def regenerated(*tensors, function=lambda own: own + 1):
    described = describe_function(function, tensors, input_names(len(tensors)))
    region = native.call("finish_region", definition=described | {"device": "cpu"}, lines=[])
    definition = json.loads(region["definition"])
    return Inputs(definition).arguments(definition["aten"])[-1]


def counts_in(tensor):
    return sorted(tensor.unique(return_counts=True)[1].tolist())


@pytest.mark.parametrize("dtype", [torch.int64, torch.int32, torch.int16])
def test_tokens_come_back_as_others_with_their_range_repeats_and_marks(dtype):
    generator = torch.Generator().manual_seed(0)
    labels = (30_000 * torch.rand(4, 256, generator=generator) ** 6).to(dtype)
    labels[:, -40:] = -100
    others = regenerated(labels)
    assert counts_in(others) == counts_in(labels)
    assert (others.max(), (others < 0).sum(), (others == -100).sum()) == (labels.max(), 160, 160)
    assert (others == labels).float().mean() < 0.2


def test_positions_offsets_and_choices_come_back_valid():
    positions = torch.arange(5, 69).repeat(3, 1)
    assert torch.equal(regenerated(positions), positions)
    offsets = regenerated(torch.tensor([0, 3, 3, 10, 47, 64]))
    assert (offsets[0], offsets[-1], (offsets.diff() >= 0).all()) == (0, 64, True)
    experts = regenerated(torch.rand(500, 8, generator=torch.Generator().manual_seed(0)).topk(3).indices)
    assert (experts.sort().values.diff() > 0).all()
    assert (experts.min(), experts.max()) == (0, 7)
    assert regenerated(torch.arange(100) % 7 == 0).sum() == 15


def test_pooling_indices_come_back_inside_their_windows():
    images = torch.randn(2, 3, 8, 8)
    pooled, indices = torch.nn.functional.max_pool2d(images, 2, return_indices=True)

    def backward(gradient, images, indices):
        return torch.ops.aten.max_pool2d_with_indices_backward(
            gradient, images, [2, 2], [], [0, 0], [1, 1], False, indices
        )

    others = regenerated(pooled, images, indices, function=backward)
    assert torch.equal(others // 16 * 4 + others % 8 // 2, torch.arange(16).view(4, 4).expand_as(others))
    assert not torch.equal(others, indices)
