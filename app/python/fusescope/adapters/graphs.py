"""FX graphs."""

import copy

from torch import fx


def copy_of(module: fx.GraphModule) -> fx.GraphModule:
    """Compilers rewrite a graph in place, and those within it, such as a checkpoint's."""
    copied = fx.GraphModule(module, copy.deepcopy(module.graph))
    for name, child in list(copied.named_children()):
        if isinstance(child, fx.GraphModule):
            setattr(copied, name, copy_of(child))
    return copied
