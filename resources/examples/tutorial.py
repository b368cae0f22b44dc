"""The tutorial's script: a small gated block, fed by a data set that waits for its storage."""

import time

import torch
from torch import nn
from torch.utils.data import DataLoader, Dataset

WIDTH = 256


class Recordings(Dataset):
    def __len__(self) -> int:
        return 4000

    def __getitem__(self, index: int) -> torch.Tensor:
        time.sleep(0.005)  # Stands for a read over the network.
        return torch.linspace(0, index + 1, 256 * WIDTH).sin().view(256, WIDTH)


class GatedBlock(nn.Module):
    def __init__(self) -> None:
        super().__init__()
        self.up = nn.Linear(WIDTH, 2 * WIDTH)
        self.down = nn.Linear(WIDTH, WIDTH)

    def forward(self, x: torch.Tensor) -> torch.Tensor:
        value, gate = self.up(x).chunk(2, dim=-1)
        return self.down(value * nn.functional.silu(gate))


device = "cuda" if torch.cuda.is_available() else "cpu"
model = GatedBlock().to(device)
optimizer = torch.optim.AdamW(model.parameters())
for batch in DataLoader(Recordings(), batch_size=8):
    x = batch.to(device)
    nn.functional.mse_loss(model(x), x).backward()
    optimizer.step()
    optimizer.zero_grad()
