"""Lets Inductor try many kernels for each matmul and convolution."""

from fusescope.adapters import inductor
from fusescope.switches.board import Switch


def turn_on(switch: Switch) -> None:
    switch.set_inductor_options(inductor.mode_options("max-autotune-no-cudagraphs"))
