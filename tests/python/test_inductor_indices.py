"""Inductor's index expressions, as the strided views that the byte model takes."""

import itertools

import sympy
from hypothesis import given, settings
from hypothesis import strategies as st
from torch.utils._sympy.functions import FloorDiv, ModularIndexing

from fusescope.worker.inductor_kernels import strided_form

A, B = sympy.symbols("a b", integer=True, nonnegative=True)
RANGES = {A: 24, B: 5}
TERMS = [A, B, FloorDiv(A, 4), FloorDiv(A, 12), ModularIndexing(A, 1, 4), ModularIndexing(A, 4, 3)]


@settings(max_examples=40, derandomize=True, deadline=None, database=None)
@given(st.lists(st.integers(-9, 30), min_size=len(TERMS), max_size=len(TERMS)), st.integers(0, 50))
def test_a_view_reaches_the_addresses_that_the_expression_does(factors, offset):
    index = sympy.Add(offset, *(factor * term for factor, term in zip(factors, TERMS, strict=True)))
    view = strided_form(index, RANGES)
    expected = {
        int(index.xreplace({A: sympy.Integer(a), B: sympy.Integer(b)})) for a in range(24) for b in range(5)
    }
    points = itertools.product(*map(range, view["shape"]))
    assert {
        view["offset"] + sum(i * s for i, s in zip(p, view["strides"], strict=True)) for p in points
    } == expected


def test_other_expressions_have_no_view():
    for index in (A * B, sympy.Symbol("indirect0") * 64 + B, FloorDiv(A, 5), FloorDiv(A + B, 4)):
        assert strided_form(index, RANGES) is None
