"""The rewrite to updates in place must never change what a graph computes."""

import pytest
import torch
from functorch.compile import make_boxed_func
from hypothesis import given, settings
from hypothesis import strategies as st
from torch._dynamo.backends.common import aot_autograd

from fusescope.regions.capture.inplace import restore_updates_in_place

STATEMENTS = [
    "x.mul_(2)",
    "x.add_(y)",
    "x[:, :2] += 1",
    "x[1] = y[2]",
    "x[1:3] = x[:2].clone()",
    "x[0].mul_(x[3])",
    "x.copy_(x.t() + 1)",
    "x.index_put_((torch.tensor([0, 2]),), y[:2])",
    "y.sub_(x)",
    "kept.append(x.sum())",
    "kept.append(x * 3)",
    "before = x + 0; x.neg_(); kept.append(before * x)",
    "doubled = x * 2; x.copy_(doubled); kept.append(doubled)",
    "shifted = x + 1; kept.append(x.cos()); x.copy_(shifted)",
]


def compile_rewritten(statements):
    """The function, the same through the rewrite, and a list that gets the rewritten graph's ops."""
    torch._dynamo.reset()
    scope = {"torch": torch}
    body = "\n    ".join(statements)
    exec(f"def function(x, y):\n    kept = []\n    {body}\n    return kept", scope)
    ops = []

    def rewrite(module, _):
        restore_updates_in_place(module)
        calls = [node.target for node in module.graph.nodes if node.op == "call_function"]
        ops.extend(target._opname for target in calls if not target.is_view)
        return make_boxed_func(module.forward)

    backend = aot_autograd(fw_compiler=rewrite, keep_inference_input_mutations=True)
    return scope["function"], torch.compile(scope["function"], backend=backend), ops


@settings(max_examples=60, derandomize=True, deadline=None, database=None)
@given(st.lists(st.sampled_from(STATEMENTS), min_size=1, max_size=4))
def test_results_and_inputs_match_eager(statements):
    function, rewritten, ops = compile_rewritten(statements)
    inputs = [torch.arange(16.0).view(4, 4), torch.arange(16.0).view(4, 4).cos()]
    copies = [tensor.clone() for tensor in inputs]
    kept, expected = rewritten(*inputs), function(*copies)
    assert ops
    torch.testing.assert_close([*kept, *inputs], [*expected, *copies])
    assert not any(tensor.data_ptr() == inputs[0].data_ptr() for tensor in kept)


@pytest.mark.parametrize(
    ("statement", "expected"),
    [
        ("x.mul_(2).add_(y)", ["mul_", "add_"]),
        ("x[:, :2] += 1", ["add_"]),
        ("x[:, 1:3] = y[:, :2]; kept.append(x.sum())", ["copy_", "sum"]),
        ("x[1].mul_(2)", ["mul_"]),
    ],
)
def test_the_scripts_own_ops_come_back(statement, expected):
    _, rewritten, ops = compile_rewritten([statement])
    rewritten(torch.rand(4, 4), torch.rand(4, 4))
    assert ops == expected
