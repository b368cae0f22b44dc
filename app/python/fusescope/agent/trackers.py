"""Keeps a script that will be ended early off its team's dashboards and model hub.

Each tool is told through its own setting: in the environment, and again at its start, where the script's
arguments would win over that.
"""

import functools
import os
import sys
from collections.abc import Callable
from typing import Any

from fusescope.adapters.imports import when_imported

_VARIABLES = {
    "WANDB_MODE": "disabled",
    "COMET_START_ONLINE": "0",
    "COMET_MODE": "DISABLED",  # As transformers reads it
    "NEPTUNE_MODE": "debug",
    "CLEARML_OFFLINE_MODE": "1",
    "SWANLAB_MODE": "disabled",
    "DVC_STUDIO_OFFLINE": "true",
}
# By module: the function or class that starts a run, and the arguments that it is made to take
_STARTS: dict[str, list[tuple[str, dict[str, Any]]]] = {
    "wandb": [("init", {"mode": "disabled"})],
    "comet_ml": [("start", {"online": False}), ("Experiment", {"disabled": True})],
    "neptune": [("Run", {"mode": "debug"})],
    "neptune_scale": [("Run", {"mode": "disabled"})],
    "swanlab": [("init", {"mode": "disabled"})],
    "trackio": [("init", {"space_id": None, "dataset_id": None})],
}
# The hub's client has no setting that stops uploads but not downloads.
_HUB_CHANGES = (
    "create_commit",
    "preupload_lfs_files",
    "upload_folder",
    "upload_large_folder",
    "create_branch",
    "create_tag",
    "delete_branch",
    "delete_tag",
    "delete_repo",
    "move_repo",
    "super_squash_history",
    "update_repo_settings",
)


def _force_arguments(module: str) -> None:
    def forcing(start: Callable[..., Any], forced: dict[str, Any]) -> Callable[..., Any]:
        @functools.wraps(start)
        def call(*args: Any, **kwargs: Any) -> Any:
            os.environ.update(_VARIABLES)
            return start(*args, **kwargs | forced)

        return call

    for name, forced in _STARTS[module]:
        start: Any = getattr(sys.modules[module], name, None)
        if isinstance(start, type):
            start.__init__ = forcing(start.__init__, forced)  # type: ignore[misc]
        elif start:
            setattr(sys.modules[module], name, forcing(start, forced))


def _keep_mlflow_local(store: str) -> None:
    """Its clients all ask this registry for their store, whatever address the script has given them."""
    registry = sys.modules["mlflow.tracking._tracking_service.registry"].TrackingStoreRegistry
    get_store = registry.get_store
    registry.get_store = lambda self, *_, **__: get_store(self, store)


def _stop_hub_uploads() -> None:
    hub: Any = sys.modules["huggingface_hub.hf_api"]

    def change_nothing(api: Any, repo_id: str = "none/none", *_: Any, **kwargs: Any) -> Any:
        result = hub.CommitInfo(f"{api.endpoint}/{repo_id}/commit/0", "Not uploaded", "", "0")
        return api.run_as_future(lambda: result) if kwargs.get("run_as_future") else result

    def name_repo(api: Any, repo_id: str, **_: Any) -> Any:
        return hub.RepoUrl(f"{api.endpoint}/{repo_id if '/' in repo_id else f'none/{repo_id}'}", api.endpoint)

    for name, stand_in in [*((name, change_nothing) for name in _HUB_CHANGES), ("create_repo", name_repo)]:
        setattr(hub.HfApi, name, stand_in)
        setattr(hub, name, getattr(hub.api, name))


def switch_off(workspace: str) -> None:
    store = f"file://{workspace}/mlruns"
    os.environ.update(_VARIABLES, MLFLOW_TRACKING_URI=store, MLFLOW_ALLOW_FILE_STORE="true")
    for module in _STARTS:
        when_imported(module, functools.partial(_force_arguments, module))
    when_imported("mlflow.tracking._tracking_service.registry", functools.partial(_keep_mlflow_local, store))
    when_imported("huggingface_hub.hf_api", _stop_hub_uploads)
    when_imported("wandb", lambda: setattr(sys.modules["wandb"], "login", lambda *_, **__: True))
    when_imported("clearml", lambda: sys.modules["clearml"].Task.set_offline(True))
