"""Programs as people write them, small on a CPU. They know nothing about any profiler."""

import argparse

import torch
import torch.nn.functional as F
from torch import nn
from torch.utils.checkpoint import checkpoint

GPU = torch.cuda.is_available()
DEVICE = "cuda" if GPU else "cpu"
CALLS = 6  # Without an optimizer the last ends no step, and a compiler needs five to be timed.
BATCH, WIDTH, LENGTH, PIXELS = (32, 768, 256, 224) if GPU else (4, 64, 16, 32)
PROGRAMS = {}


def program(function):
    PROGRAMS[function.__name__] = function
    return function


def run(model, batches, loss_of=lambda output: output.float().pow(2).mean()):
    model.to(DEVICE).train(not args.infer)
    optimizer = None if args.infer else torch.optim.AdamW(model.parameters(), lr=1e-4)
    model = torch.compile(model) if args.compile else model
    for batch in batches:
        with torch.inference_mode(args.infer):
            loss = loss_of(model(**batch) if isinstance(batch, dict) else model(batch.to(DEVICE)))
        if optimizer:
            loss.backward()
            optimizer.step()
            optimizer.zero_grad()
        print(f"loss {loss.item():.4f}")


def images():
    return (torch.randn(BATCH, 3, PIXELS, PIXELS) for _ in range(CALLS))


def features():
    return (torch.randn(BATCH * LENGTH, WIDTH) for _ in range(CALLS))


def tokens():
    return torch.randint(1, 1000, (BATCH, LENGTH), device=DEVICE)


def padded_text():
    for _ in range(CALLS):
        mask = torch.ones(BATCH, LENGTH, dtype=torch.long, device=DEVICE)
        mask[0, LENGTH // 2 :] = 0
        yield {"input_ids": tokens(), "attention_mask": mask, "labels": tokens()}


def mlp(activation=None):
    layers = [nn.Linear(WIDTH, 4 * WIDTH), activation or nn.GELU(), nn.Linear(4 * WIDTH, WIDTH)]
    return nn.Sequential(*layers, nn.LayerNorm(WIDTH))


class Apply(nn.Module):
    def __init__(self, function):
        super().__init__()
        self.function = function

    def forward(self, x):
        return self.function(x)


@program
def resnet():
    import torchvision

    run(torchvision.models.resnet18(), images())


@program
def vit():
    from torchvision.models import VisionTransformer

    run(VisionTransformer(PIXELS, 16, 2, WIDTH // 32, WIDTH, 4 * WIDTH), images())


@program
def bert():
    import transformers

    sizes = {"hidden_size": WIDTH, "intermediate_size": 4 * WIDTH, "num_attention_heads": WIDTH // 32}
    config = transformers.BertConfig(vocab_size=1000, num_hidden_layers=2, **sizes)
    run(transformers.BertForMaskedLM(config), padded_text(), lambda output: output.loss)


@program
def t5():
    import transformers

    sizes = {"d_model": WIDTH, "d_ff": 4 * WIDTH, "d_kv": 32, "num_heads": WIDTH // 32}
    config = transformers.T5Config(vocab_size=1000, num_layers=2, decoder_start_token_id=0, **sizes)
    run(transformers.T5ForConditionalGeneration(config), padded_text(), lambda output: output.loss)


@program
def generate():
    import transformers

    sizes = {"hidden_size": WIDTH, "intermediate_size": 4 * WIDTH, "num_attention_heads": WIDTH // 32}
    config = transformers.LlamaConfig(vocab_size=1000, num_hidden_layers=2, **sizes)
    model = transformers.LlamaForCausalLM(config).to(DEVICE).eval()
    if args.compile:
        model.forward = torch.compile(model.forward)
    print(model.generate(tokens(), min_new_tokens=8, max_new_tokens=8, pad_token_id=0).shape)


@program
def scaler():
    model = mlp().to(DEVICE)
    optimizer, scale = torch.optim.SGD(model.parameters(), lr=1e-3), torch.amp.GradScaler(DEVICE)
    model = torch.compile(model) if args.compile else model
    for batch in features():
        with torch.autocast(DEVICE, torch.float16):
            loss = model(batch.to(DEVICE)).float().pow(2).mean()
        scale.scale(loss).backward()
        scale.step(optimizer)
        scale.update()
        optimizer.zero_grad()


class Checkpointed(nn.Module):
    def __init__(self):
        super().__init__()
        self.first, self.second, self.third = mlp(), mlp(), mlp(nn.SiLU())

    def forward(self, x):
        x = checkpoint(self.second, self.first(x), use_reentrant=False)
        return checkpoint(self.third, x, use_reentrant=True)


@program
def checkpointing():
    run(Checkpointed(), features())


@program
def batch_sizes():
    run(mlp(), (torch.randn(BATCH * LENGTH - 3 * step, WIDTH) for step in range(CALLS)))


class Swish(torch.autograd.Function):
    @staticmethod
    def forward(ctx, x):
        ctx.save_for_backward(x)
        return x * x.sigmoid()

    @staticmethod
    def backward(ctx, gradient):
        (x,) = ctx.saved_tensors
        return gradient * x.sigmoid() * (1 + x * (1 - x.sigmoid()))


@program
def autograd_function():
    run(mlp(Apply(lambda x: Swish.apply(x))), features())


@program
def untraceable():
    sort = torch.compiler.disable(lambda x: x.sort().values)
    run(mlp(Apply(lambda x: sort(x.sin()).cos())), features())


@program
def triton_kernel():
    from triton_double import Double

    run(mlp(Apply(lambda x: F.gelu(Double.apply(x)))), features())


@program
def data_loader():
    rows = torch.randn(8 * BATCH * LENGTH, WIDTH)

    def collate(items):
        return nn.Tanh()(torch.stack(items))

    run(mlp(), torch.utils.data.DataLoader(rows, BATCH * LENGTH, num_workers=2, collate_fn=collate))


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("program", choices=PROGRAMS)
    parser.add_argument("--infer", action="store_true")
    parser.add_argument("--compile", action="store_true")
    args = parser.parse_args()
    torch.manual_seed(0)
    PROGRAMS[args.program]()
