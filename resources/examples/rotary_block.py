"""Trains a norm, a rotary embedding and a gate. It knows nothing about fusescope."""

import torch
from torch import nn


class RotaryBlock(nn.Module):
    def __init__(self, width: int) -> None:
        super().__init__()
        self.inward = nn.Linear(width, width, bias=False)
        self.gate = nn.Linear(width, width, bias=False)

    def forward(self, x: torch.Tensor, cos: torch.Tensor, sin: torch.Tensor) -> torch.Tensor:
        x = self.inward(x * torch.rsqrt(x.pow(2).mean(-1, keepdim=True) + 1e-6))
        low, high = x.chunk(2, dim=-1)
        x = x * cos + torch.cat((-high, low), dim=-1) * sin
        return nn.functional.silu(self.gate(x))


def main() -> None:
    device = "cuda" if torch.cuda.is_available() else "cpu"
    batch, length, width = (8, 1024, 2048) if device == "cuda" else (8, 512, 256)
    model = RotaryBlock(width).to(device)
    optimizer = torch.optim.SGD(model.parameters(), lr=1e-3)
    angles = torch.rand(length, width, device=device)
    for _ in range(100):
        model(torch.randn(batch, length, width, device=device), angles.cos(), angles.sin()).mean().backward()
        optimizer.step()
        optimizer.zero_grad()


if __name__ == "__main__":
    main()
