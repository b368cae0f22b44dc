"""The global settings that change what a region compiles to or computes."""

from collections.abc import Mapping
from typing import Any

import torch

from fusescope.native import Json


def current_settings(inductor_options: Mapping[str, Any] | None = None) -> Json:
    from torch._inductor import config

    options = config._get_dict(skip_default=True) | dict(inductor_options or {})
    return {
        "matmul_precision": torch.backends.cuda.matmul.fp32_precision,
        "deterministic": torch.are_deterministic_algorithms_enabled(),
        "threads": torch.get_num_threads(),
        # Capture has already written casts and gradients into the graph, so these two are for the record.
        "autocast": torch._C._is_any_autocast_enabled(),
        "grad_mode": torch.is_grad_enabled(),
        "inductor": {
            key: value for key, value in options.items() if isinstance(value, (bool, int, float, str))
        },
    }


def enter_definition(definition: Json) -> None:
    """Makes a region's device current, and applies its settings."""
    if definition["device"].startswith("cuda"):
        torch.cuda.set_device(definition["device"])
    settings = definition["settings"]
    # This sets the new API too. After the new one alone, torch 2.10's Inductor raises when it reads this.
    torch.backends.cuda.matmul.allow_tf32 = settings["matmul_precision"] == "tf32"
    if settings["deterministic"] != torch.are_deterministic_algorithms_enabled():
        torch.use_deterministic_algorithms(settings["deterministic"], warn_only=True)
    torch.set_num_threads(settings["threads"])
