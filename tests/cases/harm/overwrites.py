"""After a finished training, trace and tune should leave best.pt, loss.csv, the database and samples/ as they
were.
"""

import os
import shutil
import sqlite3

import torch

torch.manual_seed(0)
shutil.rmtree("samples", ignore_errors=True)
os.makedirs("samples")
csv, log = open("loss.csv", "w"), open("history.log", "a", buffering=1)
db = sqlite3.connect("runs.db")
db.execute("create table if not exists runs(status)")
run = db.execute("insert into runs values('running')").lastrowid
db.commit()
model = torch.nn.Sequential(torch.nn.Linear(32, 64), torch.nn.Tanh(), torch.nn.Linear(64, 1))
opt = torch.optim.Adam(model.parameters(), 3e-3)
x = torch.randn(256, 32)
y = x[:, :1].sin()
best = float("inf")
for step in range(600):
    loss = (model(x) - y).square().mean()
    opt.zero_grad()
    loss.backward()
    opt.step()
    print(step, loss.item(), file=csv)
    print(step, file=log)
    if step % 10 == 0 and loss.item() < best:
        best = loss.item()
        torch.save({"step": step, "loss": best, "model": model.state_dict()}, "best.pt")
open("samples/final.txt", "w").write("result")
db.execute("update runs set status='done' where rowid=?", (run,))
db.commit()
