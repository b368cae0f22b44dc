"""The stored form of a region: its id, its inputs, the check against eager, and resizing."""

import json

import pytest
import torch
from hypothesis import given, settings
from hypothesis import strategies as st

from fusescope import InputError, native
from fusescope.regions import aten
from fusescope.regions.programs import Programs, resize
from fusescope.worker import check


def region_of(function, *args):
    definition = aten.describe_function(function, args, aten.input_names(len(args)))
    return native.call("finish_region", definition=definition, lines=[])


def replay(region):
    programs = Programs.of(region)
    arguments = programs.make_inputs().arguments(programs.definition["aten"])
    return arguments, programs.aten_function()(*arguments)


def rotate(x, cos, sin):
    batch, length, _ = x.shape
    heads = x.view(batch, length, -1, 8).transpose(1, 2)
    low, high = heads.chunk(2, dim=-1)
    rotated = heads * cos + torch.cat((-high, low), dim=-1) * sin
    return rotated.transpose(1, 2).reshape(batch * length, -1)


def shifted_loss(x):
    padded = torch.nn.functional.pad(x, (0, 0, 0, 1))[:, 1:]
    return (padded * torch.arange(x.shape[1])[:, None]).softmax(-1).sum(0)


def norm(x, gain):
    return torch.nn.functional.layer_norm(x, gain.shape, gain)


def test_an_id_follows_structure_and_a_family_ignores_sizes():
    x, y = torch.rand(4, 8), torch.rand(4, 8)
    base = region_of(lambda a, b: a * b.sin(), x, y)
    assert region_of(lambda b, a: a * b.sin(), y + 5, x)["id"] == base["id"]
    larger = region_of(lambda a, b: a * b.sin(), torch.rand(6, 8), torch.rand(6, 8))
    assert (larger["id"] != base["id"], larger["family"]) == (True, base["family"])
    others = [
        region_of(lambda a, b: a * b.cos(), x, y),
        region_of(lambda a, b: a * b.sin(), x.double(), y),
        region_of(lambda a, b: a * b.sin(), x.t().contiguous().t(), y),
        region_of(lambda a, b: a * b.sin(), x, x.view(4, 8)),
    ]
    assert len({base["id"], *(other["id"] for other in others)}) == 5


def test_views_alone_are_no_region():
    assert region_of(lambda x: x.t()[1:], torch.rand(4, 8)) is None


@settings(max_examples=25, derandomize=True, deadline=None, database=None)
@given(
    dtype=st.sampled_from([torch.int64, torch.int32, torch.uint8, torch.bool]),
    views=st.lists(
        st.tuples(st.lists(st.tuples(st.integers(1, 4), st.integers(0, 9)), max_size=3), st.integers(0, 9)),
        min_size=1,
        max_size=3,
    ),
)
def test_integer_inputs_come_back_with_their_range_strides_and_aliasing(dtype, views):
    pool = (torch.arange(100) * 7 % 5).to(dtype)
    tensors = [
        pool.as_strided([n for n, _ in axes], [step for _, step in axes], offset) for axes, offset in views
    ]
    arguments, _ = replay(region_of(lambda *xs: [x.clone() for x in xs], *tensors))
    for rebuilt, original in zip(arguments, tensors, strict=True):
        assert (rebuilt.shape, rebuilt.dtype) == (original.shape, original.dtype)
        assert pool.min() <= rebuilt.min() <= rebuilt.max() <= pool.max()
        assert (rebuilt.stride(), rebuilt.storage_offset()) == (original.stride(), original.storage_offset())
    assert len({tensor.untyped_storage().data_ptr() for tensor in arguments}) == 1


def test_floats_come_back_with_their_range_and_infinities_but_not_their_values():
    weights = torch.rand(10_000, generator=torch.Generator().manual_seed(0)) + 3
    weights[::4] = -torch.inf
    region = region_of(torch.exp, weights)
    [rebuilt], _ = replay(region)
    finite = rebuilt[rebuilt.isfinite()]
    assert len(region["definition"]) < 2000
    assert 3 <= finite.min() < finite.max() <= 4
    assert len(finite) == pytest.approx(7500, rel=0.05)


@pytest.mark.parametrize(
    ("function", "make_inputs"),
    [
        (rotate, lambda n: (torch.rand(2, n, 32), torch.rand(8, n).t(), torch.rand(n, 8))),
        (rotate, lambda n: (torch.rand(2, n, 96)[..., 32:64], torch.rand(n, 8), torch.rand(n, 8))),
        (shifted_loss, lambda n: (torch.rand(2, n, 5),)),
        (norm, lambda n: (torch.rand(3, n), torch.rand(n))),
        (lambda x: x[:, -1] * 2, lambda n: (torch.rand(3, n),)),
        (lambda x, y: x.view(2, -1, 5) + y, lambda n: (torch.rand(2 * n, 5), torch.rand(n, 1))),
    ],
)
@pytest.mark.parametrize("length", [7, 40])
def test_a_resized_region_is_the_region_at_that_size(function, make_inputs, length):
    resized = resize(region_of(function, *make_inputs(12)), 12, length)
    expected = region_of(function, *make_inputs(length))
    assert [entry["bytes"] for entry in resized["traffic"]] == [
        entry["bytes"] for entry in expected["traffic"]
    ]
    arguments, outputs = replay(resized)
    assert [x.stride() for x in arguments] == [x.stride() for x in replay(expected)[0]]
    torch.testing.assert_close(outputs, Programs.of(expected).aten_function()(*arguments))


@pytest.mark.parametrize(
    ("function", "inputs", "reason"),
    [
        (lambda x: x.view(3, 4).sin(), [torch.rand(12)], "fraction"),
        (lambda x, i: x[i], [torch.rand(5), torch.zeros(12, dtype=torch.int64)], "holds integers"),
        (torch.sin, [torch.rand(5)], "no input has an axis"),
    ],
)
def test_what_cannot_be_resized_says_why(function, inputs, reason):
    with pytest.raises(InputError, match=reason):
        resize(region_of(function, *inputs), 12, 7)


def test_the_check_sees_small_errors_beside_huge_mask_values():
    expected = torch.rand(1000) + 1
    expected[::3] = torch.finfo(torch.float32).min
    actual = expected.clone()
    assert check.check_values([actual], [expected], lambda: None)
    actual[1] += 0.1
    with pytest.raises(check.WrongValuesError, match="1 of 1000"):
        check.check_values([actual], [expected], lambda: [expected.double()])


def test_a_provider_may_round_better_than_eager():
    x = torch.linspace(0, 1, 1000, dtype=torch.float64)
    eager = (x.bfloat16() + 100) - 100
    assert check.check_values([x.bfloat16()], [eager], lambda: [x])
    assert not check.check_values([(x + 0.2).bfloat16()], [eager], lambda: [x])


def test_random_results_must_be_finite_and_of_the_right_form():
    expected = [torch.rand(4)]
    check.check_random([torch.rand(4)], expected)
    for wrong in (torch.rand(5), torch.rand(4).double(), torch.full((4,), torch.nan)):
        with pytest.raises(check.WrongValuesError):
            check.check_random([wrong], expected)


def test_stored_text_cannot_break_out_of_its_argument():
    definition = json.loads(
        region_of(lambda x: torch.nn.functional.gelu(x, approximate="tanh"), torch.rand(4))["definition"]
    )
    definition["aten"]["ops"][0]["kwargs"]["approximate"] = '"); raise SystemExit #'
    with pytest.raises(RuntimeError, match="approximate"):
        Programs(definition).aten_function()(torch.rand(4))
