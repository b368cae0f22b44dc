"""A checkpoint that a helper process is writing (as async savers do) should still load after trace."""

import multiprocessing
import time

import torch


def save(state):
    class SlowDisk:  # Stands for a network disk
        def __init__(self):
            self.file = open("last.pt", "wb", buffering=0)

        def write(self, data):
            time.sleep(0.2)
            return self.file.write(data)

        def flush(self):
            pass

    torch.save(state, SlowDisk())


model = torch.nn.Linear(64, 64)
opt = torch.optim.SGD(model.parameters(), 0.1)
for step in range(100):
    loss = model(torch.randn(8, 64)).square().mean()
    opt.zero_grad()
    loss.backward()
    opt.step()
    if step == 5:
        multiprocessing.get_context("fork").Process(target=save, args=(model.state_dict(),)).start()
        time.sleep(0.1)
