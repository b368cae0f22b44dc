"""Lets Inductor try many kernels for each matmul and convolution."""

from fusescope.adapters import inductor
from fusescope.switches.board import Switch


def turn_on(switch: Switch) -> None:
    options = inductor.mode_options("max-autotune-no-cudagraphs")
    code = "\n".join(f"torch._inductor.config.{name} = {value}" for name, value in options.items())
    switch.board.graphs.inductor_options |= options
    switch.board.graphs.on_inductor.append(lambda: switch.has_changed(code))
