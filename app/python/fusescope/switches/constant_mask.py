"""Takes a mask from compiled attention if that is causal or hides nothing."""

from torch import fx

from fusescope.switches.board import Switch
from fusescope.switches.guards import constant_mask


def turn_on(switch: Switch) -> None:
    def drop_masks(graph: fx.GraphModule) -> None:
        if constant_mask.drop_constant_masks(graph.graph):
            graph.recompile()
            switch.has_changed(
                "torch._inductor.config.pre_grad_custom_pass = drop_constant_masks", constant_mask
            )

    switch.board.graphs.passes.append(drop_masks)
