"""The `nvfuser` source: the FusionDefinitions that a script executes itself."""

import pkgutil
from collections.abc import Callable, Sequence
from typing import Any

from fusescope.adapters.lines import line_of_caller
from fusescope.adapters.tensors import device_of, signature_of
from fusescope.native import Json
from fusescope.regions import aten
from fusescope.regions.capture.session import Session
from fusescope.regions.nvfuser import describe_fusion, describe_outputs
from fusescope.regions.settings import current_settings
from fusescope.regions.tensors import Layouts
from fusescope.watch.hooks import Watch


def describe_alone(fusion: Any, args: Sequence[Any], execute: Callable[[], Any]) -> tuple[Json, Any]:
    """A definition that has no ATen program, and the outputs of `execute`, which alone tell their sizes."""
    layouts = Layouts()
    names = aten.input_names(len(args))
    inputs = [layouts.input(name, value) for name, value in zip(names, args, strict=True)]
    outputs = execute()
    program = describe_fusion(fusion, names) | {"outputs": describe_outputs(args, outputs)}
    return {"device": str(device_of([*args, *outputs])), "inputs": inputs, "nvfuser": program}, outputs


class NvfuserSource:
    def __init__(self, session: Session, watch: Watch) -> None:
        self._watch = watch
        self._session = session
        self._region_ids: dict[tuple[Any, ...], list[str]] = {}

    def execute(
        self, fusion: Any, args: Sequence[Any], options: Json, run: Callable[[], Any], is_outermost: bool
    ) -> Any:
        key = (repr(fusion), signature_of(args))
        if is_outermost:
            self._session.spool.begin()
            self._watch.model_begins(key)
        if key in self._region_ids:
            outputs = run()
        else:
            self._session.chose("nvfuser", "the code executes nvFuser definitions")
            reference = self._describe_reference(args)
            definition, outputs = describe_alone(fusion, args, run)
            definition |= reference | {"settings": current_settings() | {"nvfuser": options}}
            region_id = self._session.add_region(definition, line_of_caller(), "nvfuser", "nvfuser")
            self._region_ids[key] = [region_id] if region_id else []
        self._session.count(self._region_ids[key])
        return outputs

    def _describe_reference(self, args: Sequence[Any]) -> Json:
        reference = self._session.reference
        if reference is None:
            self._session.spool.problem(
                "no reference",
                "An nvFuser definition has no ATen graph, so it is timed unchecked and has no verdict. Pass "
                "--reference FUNCTION to compare it with Inductor and eager.",
                "info",
                once=True,
            )
            return {}
        try:
            if isinstance(reference, str):
                reference = pkgutil.resolve_name(reference if ":" in reference else f"__main__:{reference}")
            described = aten.describe_function(reference, args, aten.input_names(len(args)))
        except Exception as error:
            self._session.spool.problem_from(error, "no reference", "The reference could not be traced")
            return {}
        return {"inputs": described["inputs"], "aten": described["aten"]}
