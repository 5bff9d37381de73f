"""Fine-tuning the same T5 checkpoint in transformers, with fused AdamW and none of its Trainer's bookkeeping."""

import itertools

import torch
import transformers
from turns import ADAM, BATCHES, JOB, step_done

model = transformers.T5ForConditionalGeneration.from_pretrained(JOB["checkpoint"]).train()
for (
    name,
    part,
) in model.named_modules():  # kformer has no dropout within attention or the feed-forward
    if name.endswith("Attention"):
        part.dropout = 0.0
    elif name.endswith("DenseReluDense"):
        part.dropout = torch.nn.Identity()

betas = ADAM["beta_1"], ADAM["beta_2"]
adam = torch.optim.AdamW(
    model.parameters(), ADAM["learning_rate"], betas, ADAM["epsilon"], fused=True
)
for batch in itertools.cycle(
    BATCHES
):  # kformer numbers the tokens in its own way, which changes no work
    source, target, labels = (torch.from_numpy(part).long() for part in batch)
    adam.zero_grad()
    wanted = labels.masked_fill(labels == 0, -100)
    model(
        source, source > 0, decoder_input_ids=target, labels=wanted, use_cache=False
    ).loss.backward()
    adam.step()
    step_done()
