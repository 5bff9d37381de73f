"""Fine-tuning the same T5 checkpoint in transformers.

It uses fused AdamW, and has none of the bookkeeping of transformers' Trainer.
"""

import itertools

import torch
import transformers
from turns import ADAM, BATCHES, JOB, step_done

model = transformers.T5ForConditionalGeneration.from_pretrained(JOB["checkpoint"]).train()
# kformer has no dropout within attention or the feed-forward.
for name, part in model.named_modules():
    if name.endswith("Attention"):
        part.dropout = 0.0
    elif name.endswith("DenseReluDense"):
        part.dropout = torch.nn.Identity()

betas = ADAM["beta_1"], ADAM["beta_2"]
adam = torch.optim.AdamW(
    model.parameters(), lr=ADAM["learning_rate"], betas=betas, eps=ADAM["epsilon"], fused=True
)
# kformer numbers the tokens in its own way, which changes no work.
for batch in itertools.cycle(BATCHES):
    source, target, labels = (torch.from_numpy(part).long() for part in batch)
    adam.zero_grad()
    wanted = labels.masked_fill(labels == 0, -100)  # the loss ignores -100
    loss = model(source, source > 0, decoder_input_ids=target, labels=wanted, use_cache=False).loss
    loss.backward()
    adam.step()
    step_done()
