"""Under `early loss`, a NaN guard that writes through .data after the third step should be seen by item()."""

import torch

model = torch.nn.Linear(4, 1)
opt = torch.optim.SGD(model.parameters(), 0.0)
seen = []
for step in range(8):
    loss = model(torch.ones(4)).sum() * (float("nan") if step == 6 else 0)
    opt.zero_grad()
    loss.backward()
    opt.step() if step != 6 else loss.data.nan_to_num_()
    seen.append(loss.item())
print(seen)
