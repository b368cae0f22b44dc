"""`fusescope replay`: stored regions without their script, and the user's own kernels."""

import json
import shutil
import signal
import subprocess
import time

import pytest
from support import COMMAND, CPU_ONLY, SAMPLE, cli, edited, record, view, write_script

KERNELS = """
    import time
    import torch
    from helper import TWO

    def right(x):
        return x.sin() * TWO

    def slow(x):
        time.sleep(0.004)
        return [right(x)]

    def wrong(x):
        return x.cos() * TWO

    def unfinished(x):
        result = torch.empty_like(x)
        result[1:] = x[1:].sin() * TWO
        return result

    def destructive(x):
        result = right(x)
        x.add_(2 * torch.pi)
        return result

    def broken(x):
        raise ValueError("no such block size")

    def for_another_region(x, y, z):
        return x
"""


@pytest.fixture(scope="module")
def run(tmp_path_factory):
    """Its script, and the module that this imported, are gone."""
    folder = tmp_path_factory.mktemp("gone")
    write_script(folder, "def model(x):\n    return x.sin() * 2, x[:8].exp()\n", "own_package.py")
    script = write_script(
        folder,
        """
        import torch
        from own_package import model
        torch.compile(model)(torch.randn(96, 128))
        """,
    )
    recorded = shutil.move(record(folder, script, **CPU_ONLY), tmp_path_factory.mktemp("kept"))
    shutil.rmtree(folder)
    return recorded


@pytest.fixture
def sine(run):
    return next(row["region"] for row in view(run) if "sin" in row["ops"])


def statuses(run):
    return {(row["region"], row["provider"]): row["status"] for row in view(run, "timings", cache="cold")}


def diff_rows(*runs):
    return json.loads(cli("diff", *runs, "--format", "json").stdout)


def test_a_replay_needs_no_script_and_says_what_differs(run, tmp_path):
    older = edited(run, tmp_path, "UPDATE facts SET value = '1.0' WHERE name = 'torch'")
    new = tmp_path / "new.fusescope"
    cli(
        "replay",
        older,
        "-o",
        new,
        TORCHINDUCTOR_MAX_FUSION_SIZE="32",
        TORCHINDUCTOR_REDIS_URL="secret",
        **CPU_ONLY,
    )
    assert statuses(new) == statuses(run)
    assert set(statuses(new).values()) == {"ok"}
    differs = {row["name"]: row["value"] for row in view(new, "facts", section="differs")}
    assert differs["torch"].endswith("and was 1.0")
    assert "TORCHINDUCTOR_MAX_FUSION_SIZE=32" in differs["compiler flags"]
    assert b"secret" not in new.read_bytes()
    rows = diff_rows(older, new)
    assert {(row["item"], row["provider"]) for row in rows if row["kind"] == "region"} == set(statuses(run))
    assert {row["item"] for row in rows if row["kind"] == "environment"} == {"torch", "compiler flags"}
    assert "--force" in cli("replay", run, "-o", new, status=2).stderr
    assert "is not a replay" in cli("replay", new, "-o", older, "--resume", status=2).stderr
    cli("replay", older, "-o", older, "--force", status=2)


def test_what_a_replay_was_not_asked_for_is_not_lost(small, tmp_path):
    region = view(small)[0]["region"]
    cli("replay", small, region, "--providers", "eager", "-o", tmp_path / "new", **CPU_ONLY)
    assert statuses(tmp_path / "new") == {(region, "eager"): "ok"}
    assert not {"lost", "removed", "failed"} & {row["verdict"] for row in diff_rows(small, tmp_path / "new")}


@pytest.mark.slow
def test_a_stopped_replay_is_resumed(run, sine, tmp_path):
    hold = tmp_path / "hold"
    hold.touch()
    kernel = write_script(
        tmp_path,
        f"""
        import os, time
        def region(x):
            while os.path.exists({str(hold)!r}) and os.path.exists({str(tmp_path / "new")!r}):
                time.sleep(0.05)
            return x.sin() * 2
        """,
    )
    options = [run, "-o", tmp_path / "new", "--providers", "eager", "--provider", f"mine={kernel}:region"]
    process = subprocess.Popen([*COMMAND, "replay", *options], stderr=subprocess.PIPE, text=True)
    while not (tmp_path / "new").exists() and process.poll() is None:
        time.sleep(0.005)
    process.send_signal(signal.SIGINT)
    assert "--resume" in process.communicate()[1]
    first = view(tmp_path / "new", "timings", provider="eager")
    assert len(first) == 2
    hold.unlink()
    cli("replay", *options, "--resume", **CPU_ONLY)
    assert len(statuses(tmp_path / "new")) == 4
    assert statuses(tmp_path / "new")[sine, "mine"] == "ok"
    assert view(tmp_path / "new", "timings", provider="eager", region=first[0]["region"]) == first
    kernel.write_text(kernel.read_text() + "# Edited\n")
    assert "Replay anew" in cli("replay", *options, "--resume", status=2).stderr


def test_own_kernels_are_raced_and_wrong_ones_get_no_time(run, sine, tmp_path):
    write_script(tmp_path, "TWO = 2", "helper.py")
    kernels = write_script(tmp_path, KERNELS, "my kernels.py")
    names = ["slow", "unfinished", "destructive", "wrong", "broken", "for_another_region", "missing"]
    options = [f"--provider={name}={kernels}:{name}" for name in names]
    new = tmp_path / "new.fusescope"
    assert "got no time" in cli("replay", run, sine, "-o", new, *options, status=3, **CPU_ONLY).stderr
    found = {provider: status for (_, provider), status in statuses(new).items()}
    assert (found["slow"], found["eager"], found["inductor"]) == ("ok", "ok", "ok")
    assert found["wrong"].startswith("wrong values")
    assert found["unfinished"].startswith("wrong values: 128 of 12288")
    assert found["destructive"] == "wrong values: it writes to an input that the region only reads"
    assert found["for_another_region"].startswith("skipped")
    assert "has no function missing" in found["missing"]
    [broken] = [row for row in view(new, "problems") if "no such block size" in row["message"]]
    assert 'my kernels.py", line' in broken["error"]
    [timing] = view(new, "timings", provider="slow", cache="cold")
    assert timing["checked"]
    assert timing["gb_per_s"] == pytest.approx(2 * 96 * 128 * 4 / timing["device_us"] / 1000)
    [region] = view(new)
    assert (region["subject"], region["rival"], region["wrong_us"]) == ("slow", region["best"], None)
    assert region["ratio"] > 1
    cli("report", new, "-o", tmp_path / "report.html")

    sweep = ["--dim", 96, "--sizes", "32,64", "--providers", "eager", f"--provider=mine={kernels}:right"]
    cli("sweep", new, sine, *sweep, **CPU_ONLY)
    assert [row["status"] for row in view(new, "sweeps", series="mine")] == ["ok", "ok"]


def test_the_file_that_repro_writes_is_a_working_kernel(run, sine, tmp_path):
    text = cli("repro", run, sine, "-o", tmp_path / "out", "--timeout", 0.1).stdout
    assert "raise --timeout" in text
    kernel = tmp_path / "out/kernel.py"
    options = ["--providers", "eager", "--provider", f"mine={kernel}:region"]
    cli("replay", run, sine, "-o", tmp_path / "new", *options, **CPU_ONLY)
    assert statuses(tmp_path / "new")[sine, "mine"] == "ok"
    kernel.write_text("# Mine\n")
    cli("repro", run, sine, "-o", tmp_path / "out", "--timeout", 0.1, "--force")
    assert kernel.read_text() == "# Mine\n"


@pytest.mark.parametrize(
    ("option", "message"),
    [
        ("kernel.py", "NAME=FILE.py:FUNCTION"),
        ("mine=nowhere.py:f", "missing or unreadable"),
        ("eager=kernel.py:f", "uses the name"),
        ("gap=kernel.py:f", "uses the name"),
        ("a b=kernel.py:f", "letters, digits"),
    ],
)
def test_a_bad_provider_is_refused_at_once(tmp_path, option, message):
    (tmp_path / "kernel.py").touch()
    assert message in cli("replay", SAMPLE, "-o", "new", "--provider", option, cwd=tmp_path, status=2).stderr


def test_a_replay_that_cannot_work_replaces_nothing(run, tmp_path):
    older = shutil.copy(run, tmp_path)
    assert "needs a GPU" in cli("replay", SAMPLE, "-o", older, "--force", status=3, **CPU_ONLY).stderr
    assert statuses(older) == statuses(run)


def test_families_are_ranked_over_all_merged_models(tmp_path):
    shutil.copy(SAMPLE, tmp_path / "llama.fusescope")
    edited(SAMPLE, tmp_path / "deep.fusescope", "UPDATE regions SET calls = 2 * calls")
    cli("import", "llama.fusescope", "deep.fusescope", "-o", "suite.fusescope", cwd=tmp_path)
    families = view(tmp_path / "suite.fusescope", "families")
    assert [row["lost_us"] for row in families] == sorted((row["lost_us"] for row in families), reverse=True)
    for family in families:
        losing = view(SAMPLE, family=family["family"], verdict="slower")
        assert family["lost_us"] == pytest.approx(3 * sum(row["gap_us"] for row in losing))
        assert family["models"] == ["deep", "llama"]
    assert families[0]["lost_us"] > 0
