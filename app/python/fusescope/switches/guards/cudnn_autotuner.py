"""Lets cuDNN time its algorithms, which it does anew for each shape."""

from collections.abc import Callable
from typing import Any

import torch

from fusescope.switches.guards.guard import Guard


def with_autotuner(guard: Guard, plain: Callable[..., Any], most_shapes: int = 8) -> Callable[..., Any]:
    shapes = set()
    torch.backends.cudnn.benchmark = guard.reason_to_stay_aside is None

    def call(*args: Any, **kwargs: Any) -> Any:
        if guard.reason_to_stay_aside is None and not torch.compiler.is_compiling():
            shapes.add(tuple(own.shape for own in (*args, *kwargs.values()) if torch.is_tensor(own)))
            if torch.backends.cudnn.deterministic or torch.are_deterministic_algorithms_enabled():
                guard.step_aside("the script asks for results that repeat exactly")
            elif len(shapes) > most_shapes:
                guard.step_aside("the inputs keep changing their shapes")
            if guard.reason_to_stay_aside:
                torch.backends.cudnn.benchmark = False
        return plain(*args, **kwargs)

    return call
