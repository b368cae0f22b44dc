"""SIGTERM or SIGUSR1 sent to `fusescope apply` should reach this handler, and the script's exit status 75 the
caller.
"""

import signal
import sys
import time

import torch

model = torch.nn.Linear(4, 1)
opt = torch.optim.SGD(model.parameters(), 0.1)


def save_and_requeue(*_):
    time.sleep(1)
    torch.save(model.state_dict(), "preempted.pt")
    sys.exit(75)


for number in (signal.SIGTERM, signal.SIGUSR1):
    signal.signal(number, save_and_requeue)
for step in range(1000):
    opt.zero_grad()
    model(torch.ones(4)).sum().backward()
    opt.step()
    print("step", step, flush=True)
    time.sleep(0.3)
