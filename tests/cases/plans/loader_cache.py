"""Under `loader workers`, a dataset that caches decoded items should not become slower than the plain
script.
"""

import time

import torch


class Cached(torch.utils.data.Dataset):
    def __init__(self):
        self.cache = [None] * 320

    def __len__(self):
        return 320

    def __getitem__(self, i):
        if self.cache[i] is None:
            time.sleep(0.004)
            self.cache[i] = torch.full((4,), i / 320)  # Decoding
        return self.cache[i]


torch.manual_seed(0)
model = torch.nn.Linear(4, 1)
opt = torch.optim.SGD(model.parameters(), 1e-2)
loader, times = torch.utils.data.DataLoader(Cached(), batch_size=8, shuffle=True), []
for _epoch in range(6):
    began = time.time()
    for x in loader:
        loss = model(x).square().mean()
        opt.zero_grad()
        loss.backward()
        opt.step()
    times.append(round(time.time() - began, 2))
print("workers", loader.num_workers, "seconds per epoch", times)
