"""The same model from torch.nn.Transformer, with fused Adam."""

import itertools

import torch
from torch import nn
from turns import ADAM, BATCHES, MODEL, step_done

d_model = MODEL["d_model"]
is_pre_norm = MODEL["norm"] == "pre"
embedding = nn.Embedding(MODEL["vocab_size"], d_model)
nn.init.normal_(embedding.weight, std=d_model**-0.5)
model = nn.Transformer(
    d_model=d_model,
    nhead=MODEL["heads"],
    num_encoder_layers=MODEL["encoder_layers"],
    num_decoder_layers=MODEL["decoder_layers"],
    dim_feedforward=MODEL["d_ff"],
    dropout=MODEL["dropout"],
    batch_first=True,
    norm_first=is_pre_norm,
)
if not is_pre_norm:
    model.encoder.norm = None
    model.decoder.norm = None
# The paper and the others have no dropout within attention or the feed-forward.
for part in list(model.modules()):
    if isinstance(part, nn.MultiheadAttention):
        part.dropout = 0.0
    elif isinstance(part, nn.TransformerEncoderLayer | nn.TransformerDecoderLayer):
        part.dropout = nn.Identity()

angles = torch.arange(512)[:, None] / 10000 ** (torch.arange(0, d_model, 2) / d_model)
positions = torch.stack([angles.sin(), angles.cos()], dim=2).flatten(1)  # [512, d_model]


def embed(ids: torch.Tensor) -> torch.Tensor:
    """Return the scaled embeddings plus their positions, after dropout."""
    embedded = embedding(ids) * d_model**0.5 + positions[: ids.shape[1]]
    return nn.functional.dropout(embedded, MODEL["dropout"])


betas = ADAM["beta_1"], ADAM["beta_2"]
adam = torch.optim.Adam(
    [embedding.weight, *model.parameters()],
    lr=ADAM["learning_rate"],
    betas=betas,
    eps=ADAM["epsilon"],
    fused=True,
)
for batch in itertools.cycle(BATCHES):
    source, target, labels = (torch.from_numpy(part).long() for part in batch)
    decoded = model(
        embed(source),
        embed(target),
        tgt_mask=model.generate_square_subsequent_mask(target.shape[1]),
        tgt_is_causal=True,
        src_key_padding_mask=source == 0,
        memory_key_padding_mask=source == 0,
    )
    logits = decoded.flatten(0, 1) @ embedding.weight.T  # [batch * target, vocab]
    adam.zero_grad()
    loss = nn.functional.cross_entropy(
        logits, labels.flatten(), ignore_index=0, label_smoothing=0.1
    )
    loss.backward()
    adam.step()
    step_done()
