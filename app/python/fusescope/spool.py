"""A process's messages to the recorder, which core/launch/watched_script.cpp reads."""

import contextlib
import os
import sys
import time
from collections.abc import Iterator
from pathlib import Path
from typing import Any

import torch

from fusescope import availability, errors, native
from fusescope.torch_versions import untested_warning


def _rank_in_job() -> int | None:
    distributed = torch.distributed
    is_shared = distributed.is_available() and distributed.is_initialized()
    return distributed.get_rank() if is_shared and distributed.get_world_size() > 1 else None


def _free_gpu_bytes() -> int | None:
    """Asking a GPU that the script does not use would make a context on it."""
    indices = range(torch.cuda.device_count() if torch.cuda.is_initialized() else 0)
    used = filter(torch.cuda.memory_reserved, indices)
    return min((torch.cuda.mem_get_info(index)[0] for index in used), default=None)


class Spool:
    """Appends to a file in `folder`. Without one, only the messages for people go anywhere."""

    def __init__(self, folder: str | None = None) -> None:
        self.rank: int | None = None
        self._path = Path(folder, f"{os.getpid()}.jsonl") if folder else None
        self._said: set[str] = set()

    @property
    def workspace(self) -> Path:
        """The recorder's own, which it removes."""
        assert self._path
        return self._path.parent.parent

    def send(self, event: str, **fields: Any) -> None:
        if self._path:
            with self._path.open("ab") as file:
                file.write(native.encode({"event": event, **fields}) + b"\n")
        elif event == "notice":
            print(f"fusescope: {fields['message']}", file=sys.stderr)

    def is_first(self, key: str) -> bool:
        is_new = key not in self._said
        self._said.add(key)
        return is_new

    def begin(self) -> None:
        """Called at the first sign of a model, by when the script has set its environment."""
        if self._path and self.is_first("interpreter"):
            process = {"executable": sys.executable, "environment": dict(os.environ)}
            self.send("interpreter", **process, free_gpu_bytes=_free_gpu_bytes())
            if warning := untested_warning(torch.__version__):
                self.problem("untested torch", warning)
            if obstacle := availability.gpu_obstacle():
                self.problem(
                    "unusable GPU", f"This machine has a GPU, but the script cannot use it: {obstacle}."
                )
        if self.rank is None and (rank := _rank_in_job()) is not None:
            self.rank = rank
            local_ranks = int(os.environ.get("LOCAL_WORLD_SIZE") or torch.distributed.get_world_size())
            self.send("rank", rank=rank, local_ranks=local_ranks)

    def notice(self, message: str, topic: str = "") -> None:
        """Once for each message, or for each topic."""
        if self.is_first(topic or message):
            self.send("notice", message=message)

    def problem(self, kind: str, message: str, severity: str = "warning", once: bool = False) -> None:
        if self.is_first(message) or not once:
            self.send("problem", problem={"severity": severity, "kind": kind, "message": message})

    def problem_from(self, error: BaseException, kind: str, what: str, severity: str = "warning") -> None:
        """Says `what` and the error's telling line, and keeps its whole text."""
        problem = {"severity": severity, "kind": kind, "message": f"{what}: {errors.summary_of(error)}"}
        self.send("problem", problem=problem | {"error": errors.whole_text_of(error)})

    @contextlib.contextmanager
    def device_to_ourselves(self) -> Iterator[None]:
        """No worker and no other start of the script runs meanwhile."""
        grant = self.workspace / "quiet"
        self.send("wants_device")
        while not grant.exists():
            time.sleep(0.02)
        try:
            yield
        finally:
            grant.unlink(missing_ok=True)
            self.send("releases_device")
