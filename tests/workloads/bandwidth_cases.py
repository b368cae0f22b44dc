"""Small functions whose bytes are known. Tests find each region by the comment on its line."""

import sys

import torch

device = sys.argv[1]
large = 1 << 29 if device == "cuda" else 1 << 20


@torch.compile
def after_matmul(x, y):
    z = x @ y
    return z * z  # square


@torch.compile
def trigonometry(x):
    return x.sin() + x.cos()  # sin and cos


@torch.compile
def tenth(x):
    return x[:, :100] + 1  # a tenth


@torch.compile
def in_place(x):
    x.mul_(x)  # in place


@torch.compile
def tenth_in_place(x):
    x[:, :100] += 2  # slice in place


@torch.compile
def add_row(x, row):
    return x + row.expand(4096, 256)  # expanded row


@torch.compile
def count_up(table, indices):
    return table[indices.add_(1)]  # rising indices


@torch.compile
def write_rows(cache, positions, rows):
    cache.index_put_((positions,), rows)  # scatter


@torch.compile
def pad(x):
    return torch.nn.functional.pad(x, (0, 1000))  # pad


@torch.compile(dynamic=False)
def fill(x):
    return torch.full_like(x, 3.0)  # fill


def rand(*shape):
    return torch.rand(shape, device=device)


after_matmul(rand(1000, 10), rand(10, 1000))
trigonometry(rand(1000, 1000))
tenth(rand(1000, 1000))
in_place(rand(1000, 1000))
tenth_in_place(rand(1000, 1000))
add_row(rand(4096, 256), rand(256))
count_up(rand(1000, 64), torch.full((100,), 998, device=device))
write_rows(rand(1000, 64), torch.arange(10, device=device), rand(10, 64))
pad(rand(1000, 1000))
fill(rand(1 << 22 if device == "cuda" else 1 << 10))
fill(rand(large))
