"""After a finished fine-tuning, trace should leave the Trainer's final checkpoint in out/."""

import torch
import transformers as t

model = t.GPT2LMHeadModel(t.GPT2Config(n_layer=1, n_embd=16, n_head=2, vocab_size=64, n_positions=16))
data = [{"input_ids": ids, "labels": ids} for ids in torch.randint(64, (80, 16))]
options = t.TrainingArguments(
    "out", num_train_epochs=8, save_strategy="epoch", save_total_limit=1, report_to=[], disable_tqdm=True
)
t.Trainer(model, options, train_dataset=data).train()
