"""The providers, as core/model/provider.h defines them."""

import functools
from typing import NamedTuple

from fusescope import native


class Definition(NamedTuple):
    compiler: str
    mode: str  # torch.compile's, or empty
    runs_graphs: bool
    needs_gpu: bool
    step_provider: str


@functools.cache
def all_providers() -> dict[str, Definition]:
    return {entry.pop("name"): Definition(**entry) for entry in native.call("providers")}


def provider_named(name: str) -> Definition:
    return all_providers()[name]
