"""Captures CUDA graphs into one pool of memory."""

import contextlib
import gc
from collections.abc import Callable
from typing import Any, ClassVar

import torch


class Capturer:
    DEVICE_TYPE = "cuda"
    _failed_graphs: ClassVar[list[Any]] = []  # Up to torch 2.11, its allocators still point to them.

    def __init__(self, device: torch.device) -> None:
        self.generator = torch.cuda.default_generators[device.index]
        self._device, self._stream = device, torch.cuda.Stream(device)
        self._handle = torch.cuda.graph_pool_handle()
        # The pool lasts as long as one of its graphs. The first also makes the generator's tensors.
        with torch.inference_mode(False):
            self._first_graph = self._capture_next_to_nothing()

    @staticmethod
    def stream_of(device: torch.device) -> int | None:
        """None while the script itself captures."""
        is_capturing = torch._C._cuda_isCurrentStreamCapturing()
        return None if is_capturing else torch._C._cuda_getCurrentRawStream(device.index)

    def _capture_next_to_nothing(self) -> Any:
        return self.capture(lambda: torch.zeros(1, device=self._device))[0]

    def capture(self, work: Callable[[], Any]) -> tuple[Any, Any]:
        """The graph, and what `work` has returned. None of its kernels has run yet."""
        graph = torch.cuda.CUDAGraph()
        with contextlib.ExitStack() as stack:
            if gc.isenabled():  # To free another graph would end the capture.
                gc.disable()
                stack.callback(gc.enable)
            # So cuBLAS takes its workspace from the pool, and does not keep it.
            torch._C._cuda_clearCublasWorkspaces()
            stack.callback(torch._C._cuda_clearCublasWorkspaces)
            stack.enter_context(torch.cuda.device(self._device))
            stack.enter_context(torch.cuda.stream(torch.cuda.current_stream()))
            try:
                with torch.cuda.graph(graph, self._handle, self._stream, "thread_local"):
                    return graph, work()
            except Exception:
                self._mend_after(graph)
                raise

    def _mend_after(self, graph: Any) -> None:
        """A capture that CUDA has refused leaves the allocator and the generator as if it went on."""
        with contextlib.suppress(RuntimeError):  # It has ended in the usual way.
            torch._C._cuda_endAllocateToPool(self._device.index, self._handle)
            self._failed_graphs.append(graph)
        with (
            contextlib.suppress(RuntimeError),
            torch.cuda.graph(torch.cuda.CUDAGraph(), None, self._stream, "thread_local"),
        ):
            torch.zeros(1, device=self._device)
