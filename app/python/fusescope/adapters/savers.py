"""The functions through which checkpoints are written, whatever name a script knows them by."""

import contextlib
import functools
import sys
from collections.abc import Iterator

from fusescope.adapters.imports import when_imported
from fusescope.adapters.patching import Function, wrapping

_WRITERS = {
    "torch.serialization": ("_save", "_legacy_save"),
    "torch.distributed.checkpoint.state_dict_saver": ("_save_state_dict",),
    "safetensors.torch": ("serialize_file",),
}


@contextlib.contextmanager
def around_saving(around: Function) -> Iterator[None]:
    """`around` gets the function that writes, and then its arguments."""

    def patch(module: str) -> None:
        for name in filter(functools.partial(hasattr, sys.modules[module]), _WRITERS[module]):
            patches.enter_context(wrapping(sys.modules[module], name, around))

    with contextlib.ExitStack() as patches:
        for module in _WRITERS:
            patches.callback(when_imported(module, functools.partial(patch, module)))
        yield
