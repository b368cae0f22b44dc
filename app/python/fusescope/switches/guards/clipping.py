"""clip_grad_norm_, compiled."""

from typing import Any

import torch

from fusescope.switches.guards.clip_arguments import are_usual
from fusescope.switches.guards.guard import Guard, first_line_of


class CompiledClipping:
    """Takes the arguments of torch.nn.utils.clip_grad_norm_, to which it leaves any that are unusual."""

    def __init__(self, guard: Guard) -> None:
        self._guard, self._plain = guard, torch.nn.utils.clip_grad_norm_
        self._compiled = torch.compile(self._clip, options={"triton.cudagraphs": False}, dynamic=False)
        self._forms: set[tuple[int, float]] = set()

    @staticmethod
    def _clip(gradients: list[torch.Tensor], max_norm: float) -> torch.Tensor:
        norm = torch.linalg.vector_norm(torch.stack(torch._foreach_norm(gradients)))
        torch._foreach_mul_(gradients, (max_norm / (norm + 1e-6)).clamp(max=1.0))
        return norm

    def __call__(
        self, parameters: Any, max_norm: Any, norm_type: Any = 2.0, *args: Any, **kwargs: Any
    ) -> Any:
        is_usual = are_usual(max_norm, norm_type, args, kwargs)
        if is_usual and not self._guard.reason_to_stay_aside and not torch.compiler.is_compiling():
            parameters = [parameters] if torch.is_tensor(parameters) else list(parameters)
            gradients = [gradient for own in parameters if (gradient := own.grad) is not None]
            self._forms.add((len(gradients), max_norm))
            if len(self._forms) > 4:
                self._guard.step_aside("the gradients or their limit keep changing")
            elif set(map(type, gradients)) == {torch.Tensor}:
                try:
                    with torch.no_grad():
                        return self._compiled(gradients, float(max_norm))
                except torch._dynamo.exc.TorchDynamoException as error:
                    self._guard.step_aside(f"compiling failed ({first_line_of(error)})")
        return self._plain(parameters, max_norm, norm_type, *args, **kwargs)
