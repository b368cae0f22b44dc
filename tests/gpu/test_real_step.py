"""`fusescope trace` on the ways in which people really drive a GPU."""

import pytest
from support import cli, torchrun, view, write_script

MODEL = """
import torch
from torch import nn
model = nn.Sequential(*(nn.Sequential(nn.Linear(2048, 2048), nn.GELU()) for _ in range(4))).cuda()
optimizer = torch.optim.AdamW(model.parameters(), capturable=True)
x = torch.randn(4096, 2048, device="cuda")
def backward(run=None):
    with torch.autocast("cuda", torch.bfloat16, cache_enabled=False):
        loss = (run or model)(x).square().mean()
    loss.backward()
def update():
    optimizer.step()
    optimizer.zero_grad()
"""
# Eleven matmuls: the first layer's input has no gradient.
MATMUL_FLOPS = 11 * 2 * 4096 * 2048 * 2048
LOOPS = {
    "accumulation": "while True: backward(), backward(), update()",
    "compiled": "run = torch.compile(model)\nwhile True: backward(run), update()",
    "reduce-overhead": """
run = torch.compile(model, mode="reduce-overhead")
while True: backward(run), update()""",
    "own graph": """
with torch.cuda.stream(torch.cuda.Stream()):
    for _ in range(3): backward(), update()
graph = torch.cuda.CUDAGraph()
with torch.cuda.graph(graph): backward(), optimizer.step()
while True: graph.replay()""",
    "streams": """
side = torch.cuda.Stream()
while True:
    side.wait_stream(torch.cuda.current_stream())
    with torch.cuda.stream(side): x.sin()
    backward(), update()""",
    "lightning": """
import lightning
class Module(lightning.LightningModule):
    def __init__(self): super().__init__(); self.net = model
    def training_step(self, batch, _): return self.net(x).square().mean()
    def configure_optimizers(self): return torch.optim.AdamW(self.parameters())
trainer = lightning.Trainer(precision="bf16-mixed", logger=False, enable_checkpointing=False, max_epochs=1)
trainer.fit(Module(), torch.utils.data.DataLoader(range(1000)))""",
}
LLAMA = """
import torch, transformers
sizes = {"hidden_size": 512, "intermediate_size": 1024, "num_attention_heads": 8, "vocab_size": 1024}
config = transformers.LlamaConfig(num_hidden_layers=2, eos_token_id=None, **sizes)
model = transformers.LlamaForCausalLM(config).cuda()
tokens = torch.randint(1024, (4000, 128))
"""


def trace(folder, source, *launcher):
    cli("trace", "--for", 1, "-o", folder / "run", *launcher, write_script(folder, source), cwd=folder)
    run = folder / "run"
    assert view(run, "problems", kind="real step") == []
    phases = view(run, "phases")
    assert sum(row["time_us"] for row in phases) == pytest.approx(phases[0]["step_us"])
    assert view(run, "ranks")[0]["without_op_percent"] < 2
    return run


def matmul_flops(run):
    return sum(row["flops"] for row in view(run, "ops", kind="matmul"))


@pytest.mark.parametrize("loop", ["accumulation", "compiled", "streams", "lightning"])
def test_each_kernel_has_its_op_phase_and_module(tmp_path, loop):
    if loop == "lightning":
        pytest.importorskip("lightning")
    run = trace(tmp_path, MODEL + LOOPS[loop])
    assert matmul_flops(run) == MATMUL_FLOPS * (2 if loop == "accumulation" else 1)
    assert {(row["phase"], row["module"][-2:]) for row in view(run, "ops", kind="matmul")} == {
        ("forward", ".0"),
        ("backward", ".0"),
    }
    assert view(run, "problems", kind="steps differ") == []
    assert [row["op"] for row in view(run, "ops") if (row["source"] or "").startswith("<")] == []
    assert all(row["bytes"] for row in view(run, "ops", phase="optimizer") if row["device_us"] > 20)
    parts = {row["part"]: row["bytes"] for row in view(run, "memory")}
    assert parts["weights"] == parts["gradients"] == 4 * 4 * 2049 * 2048


@pytest.mark.parametrize("loop", ["reduce-overhead", "own graph"])
def test_the_kernels_of_cuda_graphs_are_timed(tmp_path, loop):
    run = trace(tmp_path, MODEL + LOOPS[loop])
    assert "CUDA graphs" in view(run, "ranks")[0]["compiler"]
    assert sum(row["count"] for row in view(run, "ops", op="CUDA graph", kind="matmul")) >= 11


def test_one_rank_under_torchrun(tmp_path):
    wrap = (
        "torch.distributed.init_process_group('nccl')\nmodel = nn.parallel.DistributedDataParallel(model)\n"
    )
    assert (
        matmul_flops(trace(tmp_path, MODEL + wrap + "while True: backward(), update()", *torchrun(1)))
        == MATMUL_FLOPS
    )


def test_hugging_faces_trainer(tmp_path):
    pytest.importorskip("accelerate")
    train = """
options = transformers.TrainingArguments("out", bf16=True, gradient_accumulation_steps=2, report_to=[])
data = [{"input_ids": row, "labels": row} for row in tokens]
transformers.Trainer(model, options, train_dataset=data).train()"""
    run = trace(tmp_path, LLAMA + train)
    assert view(run, "modules", module="model.layers.1.mlp")[0]["calls"] == 2
    assert all(row["time_us"] > 0 for row in view(run, "phases"))


def test_a_step_of_generation_is_one_token(tmp_path):
    run = trace(tmp_path, LLAMA + "model.generate(tokens[:4].cuda(), max_new_tokens=200)")
    assert {row["shapes"] for row in view(run, "ops", module="lm_head")} == {"[4, 512], [512, 1024]"}
    assert view(run, "ops", phase="backward") == []
