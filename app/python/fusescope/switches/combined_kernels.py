"""Lets Inductor put small kernels that do not depend on each other into one, such as casts of weights."""

from fusescope.switches.board import Script, Switch

_OPTIONS = {"combo_kernels": True, "combo_kernels_pointwise_only": True}


def obstacle(script: Script) -> str | None:
    return None if script.device.type == "cuda" else "it needs a GPU"


def turn_on(switch: Switch) -> None:
    switch.set_inductor_options(_OPTIONS)
