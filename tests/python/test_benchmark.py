"""`fusescope.benchmark` and `infer_device`, on the CPU."""

import collections
import itertools
import math
import time

import pytest
import torch

import fusescope

Pair = collections.namedtuple("Pair", "left right")
LEAST_CALLS = 30  # Two series of 15 samples


def benchmark(*args, **kwargs):
    return fusescope.benchmark(*args, time_cap_s=0.001, **kwargs)


def run_quickly(fn, *args, **kwargs):
    """On a device without a cache flush, which is most of the time that a test on the CPU takes."""
    fusescope.register_device("host", lambda index: None)
    return benchmark(fn, args, kwargs, device="host")


def seen_by(fn, *args, **kwargs):
    """The distinct values that `fn` returns while it is timed."""
    seen = []
    run_quickly(lambda *args, **kwargs: seen.append(fn(*args, **kwargs)), *args, **kwargs)
    assert len(seen) > LEAST_CALLS
    return set(seen)


def meta():
    return torch.ones(2, device="meta")


def test_the_device_is_found_at_any_depth():
    nested = [1, ("text", {"w": Pair(None, meta())})]
    assert fusescope.infer_device(2.5, nested) == torch.device("meta")
    assert fusescope.infer_device(state=nested) == torch.device("meta")
    cycle = [torch.ones(2)]
    cycle.append(cycle)
    assert fusescope.infer_device(cycle) == torch.device("cpu")


def test_mixed_devices_name_the_arguments():
    with pytest.raises(ValueError, match="several devices") as caught:
        benchmark(print, (torch.ones(2), [0, torch.ones(2)]), {"state": {"w": (meta(),)}})
    assert "args[0], args[1][1] on cpu; kwargs['state']['w'][0] on meta." in str(caught.value)


def test_no_tensor_and_no_device_names_the_arguments():
    with pytest.raises(ValueError, match=r"args\[0\] is int, kwargs\['mode'\] is str"):
        benchmark(print, (1,), {"mode": "fast"})
    with pytest.raises(ValueError, match="args and kwargs are empty"):
        benchmark(print)


@pytest.mark.parametrize("device", ["cpu", "cpu:0", torch.device("cpu")], ids=repr)
def test_an_explicit_device_wins(device):
    assert benchmark(lambda *args: None, (meta(), torch.ones(2)), device=device).device == str(device)


@pytest.mark.parametrize(
    ("keywords", "message"),
    [
        ({"device": "abacus"}, "register_device"),
        ({"device": "cpu:x"}, "not a device"),
        ({"device": "cuda:256"}, "torch sees"),
        ({"args": torch.ones(2)}, r"write \(x,\)"),
        ({"device": "cpu", "precision": math.nan}, "above 0"),
        ({"device": "cpu", "time_cap_s": -1}, "above 0"),
    ],
)
def test_bad_usage_is_refused(keywords, message):
    with pytest.raises(fusescope.InputError, match=message):
        fusescope.benchmark(lambda: None, **keywords)


def test_the_result_has_quantiles_samples_and_kernels():
    result = benchmark(torch.add, (torch.ones(64), 1), {"alpha": 2})
    assert result.device == "cpu"
    assert list(result.samples_us) == ["cold", "warm", "wall"]
    assert all(len(samples) >= 15 and min(samples) > 0 for samples in result.samples_us.values())
    cold, wall = (torch.tensor(result.samples_us[name], dtype=torch.float64) for name in ("cold", "wall"))
    assert result.quantiles_us == pytest.approx({q: cold.quantile(q).item() for q in (0.2, 0.5, 0.8)})
    assert result.median_us == result.quantiles_us[0.5]
    assert result.wall_us == pytest.approx(wall.quantile(0.5).item())
    assert result.kernels == []
    with pytest.raises(ValueError, match="from 0 to 1"):
        result.quantile_us(50)


def test_times_are_microseconds_per_call():
    result = run_quickly(time.sleep, 0.0002)
    assert min(itertools.chain(*result.samples_us.values())) >= 200


def test_the_functions_exception_passes_through():
    countdown = itertools.count(10, -1)
    with pytest.raises(ZeroDivisionError):
        run_quickly(lambda: 1 / next(countdown))


def test_a_registered_device_is_inferred_synchronized_and_flushed():
    waits, flushes = [], []
    fusescope.register_device("meta", waits.append)
    result = benchmark(lambda x: x.add_(1), (meta(),))
    assert (result.device, list(result.samples_us), set(waits)) == ("meta", ["warm", "wall"], {0})
    assert result.median_us == result.quantile_us(0.5, "warm")

    fusescope.register_device("meta", waits.append, flushes.append)
    result = benchmark(torch.sin, (meta(),), device="meta:3")
    assert flushes == [3] * len(result.samples_us["cold"])


@pytest.mark.parametrize(("device_type", "synchronize"), [("abacus", None), ("abacus:0", print)])
def test_a_device_needs_a_type_and_a_way_to_wait(device_type, synchronize):
    with pytest.raises(fusescope.InputError, match="register_device needs"):
        fusescope.register_device(device_type, synchronize)


@pytest.mark.parametrize("inference", [False, True])
@pytest.mark.parametrize(
    "spoil",
    [
        lambda x: x.add_(1),
        lambda x: x.t_(),
        lambda x: x.resize_(100).fill_(7),
        lambda x: x.numpy().fill(7),
        lambda x: x.untyped_storage().resize_(0),
        lambda x: setattr(x, "data", x + 1),
    ],
    ids=["add_", "t_", "resize_", "no version bump", "freed", "data"],
)
def test_a_changed_tensor_is_made_fresh(spoil, inference):
    def fn(x):
        before = str(x.tolist())
        spoil(x)
        return before

    with torch.inference_mode(inference):
        x = torch.tensor([[0, 1], [2, 3]])
        assert seen_by(fn, x) == seen_by(fn, x=x) == {"[[0, 1], [2, 3]]"} == {str(x.tolist())}


def test_cleared_containers_are_made_fresh():
    def fn(inputs, state):
        sizes = len(inputs), len(state.left)
        inputs.clear()
        state.left.clear()
        return sizes

    inputs, state = [torch.ones(2), 1], Pair({"w": torch.ones(2)}, None)
    assert seen_by(fn, inputs, state=state) == {(2, 1)} == {(len(inputs), len(state.left))}


@pytest.mark.parametrize("requires_grad", [False, True])
def test_fresh_tensors_keep_strides_offsets_and_aliasing(requires_grad):
    def describe(*tensors):
        aliased = len({tensor.untyped_storage().data_ptr() for tensor in tensors}) == 1
        layouts = [(t.tolist(), t.stride(), t.storage_offset(), t.requires_grad, t.is_leaf) for t in tensors]
        return str((layouts, aliased, tensors[0] is tensors[-1]))

    def fn(*tensors):
        before = describe(*tensors)
        tensors[0].mul_(2)
        return before

    base = (torch.arange(24.0, requires_grad=requires_grad) * 1).view(4, 6)
    tensors = base, base.t()[1::2], base[1].expand(3, 6), base[::4], base
    assert seen_by(fn, *tensors) == {describe(*tensors)}


def test_fresh_tensors_keep_what_compilers_specialize_on():
    def fn(weight, x, z):
        return type(weight), frozenset(getattr(x, "_dynamo_dynamic_indices", ())), z.is_conj()

    x = torch.ones(4)
    torch._dynamo.mark_dynamic(x, 0)
    arguments = torch.nn.Parameter(torch.ones(2)), x, torch.tensor([1j]).conj()
    assert seen_by(fn, *arguments) == {(torch.nn.Parameter, frozenset({0}), True)}


@pytest.mark.parametrize("grad", [None, [5.0, 5.0]])
def test_gradients_are_carried_and_do_not_accumulate(grad):
    def fn(x):
        before = str(x.grad)
        x.sum().backward()
        return before

    x = torch.ones(2, requires_grad=True)
    x.grad = grad and torch.tensor(grad)
    assert seen_by(fn, x) == {str(x.grad)} == {str(grad and torch.tensor(grad))}


@pytest.mark.parametrize("inference", [False, True])
def test_a_sparse_tensor_is_made_fresh(inference):
    with torch.inference_mode(inference):
        assert seen_by(lambda x: x.mul_(2).sum().item(), torch.ones(2).to_sparse()) == {4}


def test_a_change_that_only_later_calls_make_is_noticed():
    seen = []

    def fn(x):
        seen.append(x.item())
        if len(seen) > 3:
            x.add_(1)

    samples = sum(map(len, run_quickly(fn, torch.zeros(1)).samples_us.values()))
    assert set(seen[-samples:]) == {0}


def test_a_function_that_only_reads_keeps_its_arguments():
    assert len(seen_by(lambda x, *rest: x, torch.ones(2), [math.nan], torch.ones(2).to_sparse())) == 1


def test_incrementing_indices_in_place_never_faults():
    def gather_and_step(table, indices):
        rows = table[indices]
        indices.add_(1)
        return rows

    indices = torch.arange(8)
    assert "cold" in benchmark(gather_and_step, (torch.ones(8), indices)).samples_us
    assert indices.tolist() == list(range(8))


def test_restoring_is_outside_the_timed_part():
    events = []

    class Spy(list):
        def __copy__(self):
            events.append("restore")
            return Spy(self)

    def fn(items):
        events.append("call")
        items.clear()

    fusescope.register_device("spied", lambda index: events.append("wait"))
    benchmark(fn, (Spy([1]),), device="spied")
    # A timed part lies between a pair of waits.
    timed = " ".join(events).split("wait")[1::2]
    assert len(timed) > LEAST_CALLS
    assert set(timed) == {" call "}


def test_fresh_tensors_do_not_make_compiled_code_compile_again():
    graphs = []

    @torch.compile(backend=lambda graph, inputs: graphs.append(graph) or graph)
    def step(weight, state):
        weight.sub_(state.add_(1))

    state = torch.ones(2)
    torch._dynamo.mark_static_address(state, guard=True)
    run_quickly(step, torch.nn.Parameter(torch.ones(2), requires_grad=False), state)
    assert len(graphs) == 1


def test_a_recompile_during_sampling_rejects_that_sample():
    compiled = torch.compile(lambda x: x + 1, backend="eager", dynamic=False)
    flushes = []

    def fn(x):
        return compiled(x if len(flushes) < 7 else x[:2])

    fusescope.register_device("recompiling", lambda index: None, flushes.append)
    result = benchmark(fn, (torch.ones(4),), device="recompiling")
    [problem] = [row for row in result.problems if row["kind"] == "rejected samples"]
    assert problem["count"] == 1
    assert "compiled" in problem["message"]
    assert len(result.samples_us["cold"]) == len(flushes) - 1
