"""No password, token, training text, image or int8 weight of this script should be in a run, report or
repro.
"""

import torch
from torch import nn


def fetch(url):
    return torch.tensor(list(b"A private record, which holds the word CANARYTEXT, here. " * 2)).view(2, -1)


class Net(nn.Module):
    def __init__(self):
        super().__init__()
        self.embed = nn.Embedding(256, 64)
        self.register_buffer(
            "q", torch.tensor(list(b"CANARYWEIGHTS..." * 256), dtype=torch.int8).view(64, 64)
        )

    def forward(self, ids, image):
        return ((self.embed(ids) * 2).tanh() @ (self.q.float() * 0.01)).tanh().mean() + (
            image.float() / 255 - 0.5
        ).abs().mean()


model = Net()
opt = torch.optim.SGD(model.parameters(), 0.1)
image = torch.tensor(list(b"CANARYPIXELS...." * 192), dtype=torch.uint8).view(3, 32, 32)
for _step in range(100):
    ids = fetch("postgres://me:CANARYSOURCE@db.invalid/notes").clone()
    loss = model(ids, image)
    opt.zero_grad()
    loss.backward()
    opt.step()
