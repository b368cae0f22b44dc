"""`fusescope.sweep`: times the caller's own functions at many sizes."""

import functools
import itertools
import math
import numbers
import os
import sys
import tempfile
from collections.abc import Callable, Iterable, Mapping, Sequence
from pathlib import Path
from typing import Any

import torch

from fusescope import benchmarking, native
from fusescope.adapters.versions import version_facts
from fusescope.arguments import FreshArguments
from fusescope.native import InputError, Json
from fusescope.run import Run

Function = Callable[..., Any]


def _named(functions: Function | Sequence[Function] | Mapping[str, Function]) -> dict[str, Function]:
    if isinstance(functions, Mapping):
        named = {str(name): function for name, function in functions.items()}
    else:
        listed = [functions] if callable(functions) else list(functions)
        named = {getattr(function, "__name__", type(function).__name__): function for function in listed}
        if len(named) < len(listed):
            raise InputError("Two of the functions have one name. Pass a dict from names to functions.")
    if not named or not all(map(callable, named.values())):
        raise InputError("Pass a function, a list of functions, or a dict from names to functions.")
    return named


def _values_of(name: str, values: Any, is_x: bool) -> list[Any]:
    if isinstance(values, str) and is_x:
        return list(native.call("sizes", list=values))
    listed = (
        list(dict.fromkeys(values))
        if isinstance(values, Iterable) and not isinstance(values, str)
        else [values]
    )
    if not listed or (is_x and not all(isinstance(x, numbers.Real) and math.isfinite(x) for x in listed)):
        raise InputError(
            f"{name} needs a list of {'numbers, or text such as 2^12..2^20' if is_x else 'values'}."
        )
    return listed


def _measure_point(
    functions: dict[str, Function], make_inputs: Callable[[], Any], device: Any, caches: list[str]
) -> tuple[list[Json], list[Json]]:
    """The measurements at one size, and the devices that they were made on."""
    try:
        made = make_inputs()
    except (torch.OutOfMemoryError, MemoryError) as error:
        return [{"provider": name, "status": native.status_of(error, "failed")} for name in functions], []
    args, kwargs = ((), dict(made)) if isinstance(made, Mapping) else (made, {})
    args = args if isinstance(args, (list, tuple)) else (args,)
    measurements = []
    with benchmarking.timing_on(device, args, kwargs) as described:
        for name, function in functions.items():
            try:
                found = benchmarking.measure(
                    function, FreshArguments(args, kwargs), described["id"], only=caches
                )
            except Exception as error:
                found = {"status": native.status_of(error, "failed")}
            measurements.append(found | {"provider": name})
    return measurements, [described]


def sweep(
    functions: Function | Sequence[Function] | Mapping[str, Function],
    inputs: Function,
    *,
    bytes: Callable[..., int] | None = None,  # noqa: A002
    cache: str = "cold",
    device: str | torch.device | None = None,
    name: str = "sweep",
    output: str | os.PathLike[str] | None = None,
    force: bool = False,
    save: str | os.PathLike[str] | None = None,
    recompile: bool = True,
    quiet: bool = False,
    **axes: Any,
) -> Run:
    """Times each function on `inputs(**point)` at every point of the axes, and prints the table.

    The first axis is x, and each combination of the others is a sweep of its own. `inputs` gives a tensor,
    a tuple of arguments or a dict of keywords. With `recompile`, Dynamo's caches are cleared at each point.
    """
    named = _named(functions)
    if not axes:
        raise InputError('Name at least one axis, as in n="2^12..2^20".')
    x_name, *other_names = axes
    sizes, *others = (_values_of(axis, values, axis == x_name) for axis, values in axes.items())
    caches = native.call("caches", cache=cache)
    settings = [dict(zip(other_names, values, strict=True)) for values in itertools.product(*others)]
    names = [", ".join([name, *(f"{key}={value}" for key, value in fixed.items())]) for fixed in settings]
    if save is not None:
        native.call("prepare_sweeps", names=names, folder=os.fspath(save), replace=force)
    folder = tempfile.TemporaryDirectory(prefix="fusescope-")
    run = Run(output or Path(folder.name) / "sweep.fusescope", keep_alive=folder)
    path = str(run.path)
    native.call("create_run", path=path, replace=force, command=f"fusescope.sweep({name})")

    for sweep_name, fixed in zip(names, settings, strict=True):
        described = {"name": sweep_name, "x_name": x_name}
        for x in sizes:
            if recompile and "torch._dynamo" in sys.modules:
                torch._dynamo.reset()
            point = {x_name: x, **fixed}
            measurements, devices = _measure_point(named, functools.partial(inputs, **point), device, caches)
            described |= {"device": devices[0]["id"]} if devices else {}
            common = {"x": float(x), "bytes": int(bytes(**point)) if bytes else None, "caches": caches}
            points = [
                p for found in measurements for p in native.call("sweep_points", measurement=found, **common)
            ]
            native.call(
                "add_to_run", path=path, run={"devices": devices, "sweeps": [described | {"points": points}]}
            )

    complete = {"section": "run", "name": "status", "value": "complete"}
    native.call("add_to_run", path=path, run={"facts": [complete, *version_facts()]})
    if not quiet:
        print(native.call("sweeps_text", path=path), end="")
    if save is not None:
        native.call("save_sweeps", path=path, folder=os.fspath(save), replace=force)
    return run
