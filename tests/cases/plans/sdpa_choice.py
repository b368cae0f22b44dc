"""The `attention backend` switch should keep the script's own sdpa_kernel(MATH), and torch's
causal_lower_right bias.
"""

import sys

import torch
import torch.nn.functional as F
from torch.nn.attention import SDPBackend, sdpa_kernel
from torch.nn.attention.bias import causal_lower_right

torch.manual_seed(0)
q, k = torch.randn(1, 2, 4, 8, requires_grad=True), torch.randn(1, 2, 6, 8)
if sys.argv[1] == "math":
    with sdpa_kernel(SDPBackend.MATH):  # The documented way to differentiate twice
        out = F.scaled_dot_product_attention(q, k, k)
    torch.autograd.grad(out.square().sum(), q, create_graph=True)[0].norm().backward()
    print("done")
else:
    out = F.scaled_dot_product_attention(q, k, k, causal_lower_right(4, 6))
    print(type(out).__name__, torch.Tensor.sum(out.as_subclass(torch.Tensor)).item())
