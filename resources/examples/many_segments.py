"""A fusion that nvFuser cuts into twelve segments, on inputs so small that host time is all there is."""

import sys
from typing import Any

import torch

ROUNDS = 5


def define(fd: Any) -> None:
    from nvfuser_direct import DataType

    x, y = (fd.define_tensor(shape=[-1, -1], contiguity=[True, True], dtype=DataType.Float) for _ in range(2))
    a = fd.ops.add(x, y)
    for _ in range(ROUNDS):
        transposed = fd.ops.permute(a, dims=[1, 0])
        a = fd.ops.add(fd.ops.matmul(transposed, y), fd.ops.add(transposed, y))
    fd.add_output(a)


def reference(x: torch.Tensor, y: torch.Tensor) -> torch.Tensor:
    a = x + y
    for _ in range(ROUNDS):
        a = a.T @ y + (a.T + y)
    return a


def main() -> None:
    if not torch.cuda.is_available():
        sys.exit("This example needs nvFuser, and nvFuser needs a GPU.")
    inputs = [torch.randn(5, 5, device="cuda") for _ in range(2)]
    if "--once" in sys.argv:  # For `fusescope record`
        from nvfuser_direct import FusionDefinition

        with FusionDefinition() as fusion:
            define(fusion)
        fusion.execute(inputs)
        return

    import fusescope

    run = fusescope.benchmark_host(define, inputs, reference=reference, segments=12, sizes=[7, 9, 11])
    for row in run.view("host"):
        if row["depth"] == 0:
            print(f"{row['mode']:8}{row['total_us']:12.1f} us")


if __name__ == "__main__":
    main()
