"""torchrun with DDP, on Thunder's regions. Where two ranks have to share a GPU, they talk through gloo."""

import pytest
from support import DDP_TRAIN, assert_all_measured, record, torchrun, view


@pytest.mark.parametrize(("ranks", "flags"), [(1, []), (2, []), (2, ["--compile"])])
def test_a_job_is_cut_at_its_collectives(nvfuser, tmp_path, ranks, flags):
    run = record(tmp_path, *torchrun(ranks), DDP_TRAIN, *flags, whole_step=True)
    assert view(run, "problems", kind="thunder failed") == []
    assert_all_measured(run, ["nvfuser", "inductor", "eager"])
    by_op = {op: row for row in view(run, direction="forward") for op in row["ops"]}
    assert by_op["abs"]["region"] != by_op["sqrt"]["region"]  # The all-reduce lies between them.
    assert {row["direction"] for row in view(run, calls=1)} == {"forward", "backward"}
    if ranks == 2:
        assert (by_op["tanh"]["ranks"], by_op["cos"]["ranks"]) == (["0", "1"], ["1"])
