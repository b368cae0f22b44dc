"""Loading with random augmentation takes most of the step: tune should be able to give it workers, at least
on request.
"""

import random
import time

import torch


class Data(torch.utils.data.Dataset):
    def __len__(self):
        return 4000

    def __getitem__(self, i):
        time.sleep(0.003)
        x = torch.full((64,), i / 4000)
        return x.flip(0) if random.random() < 0.5 else x


model = torch.nn.Linear(64, 1)
opt = torch.optim.SGD(model.parameters(), 0.01)
for x in torch.utils.data.DataLoader(Data(), 8):
    opt.zero_grad()
    model(x).mean().backward()
    opt.step()
