"""A user's own Triton kernel, for real_programs.py. On a CPU, set TRITON_INTERPRET=1."""

import torch
import triton
import triton.language as tl


@triton.jit
def double_kernel(source, target, count, block: tl.constexpr):
    offsets = tl.program_id(0) * block + tl.arange(0, block)
    tl.store(target + offsets, 2 * tl.load(source + offsets, offsets < count), offsets < count)


def double(x):
    x = x.contiguous()
    result = torch.empty_like(x)
    double_kernel[(triton.cdiv(x.numel(), 4096),)](x, result, x.numel(), block=4096)
    return result


if not torch.cuda.is_available():  # Dynamo can trace a kernel's launch, but not Triton's interpreter.
    double = torch.library.custom_op(
        "workload::double", double, mutates_args=(), schema="(Tensor x) -> Tensor"
    )
    double.register_fake(lambda x: x.new_empty(x.shape))


class Double(torch.autograd.Function):
    @staticmethod
    def forward(ctx, x):
        return double(x)

    @staticmethod
    def backward(ctx, gradient):
        return double(gradient)
