"""The same model from torch.nn.Transformer, with fused Adam."""

import itertools

import torch
from torch import nn
from turns import ADAM, BATCHES, MODEL, step_done

d_model, pre = MODEL["d_model"], MODEL["norm"] == "pre"
embedding = nn.Embedding(MODEL["vocab_size"], d_model)
nn.init.normal_(embedding.weight, std=d_model**-0.5)
sizes = [
    MODEL[name]
    for name in ("d_model", "heads", "encoder_layers", "decoder_layers", "d_ff", "dropout")
]
model = nn.Transformer(*sizes, batch_first=True, norm_first=pre)
if not pre:
    model.encoder.norm = model.decoder.norm = None
for part in list(
    model.modules()
):  # the paper and the others have no dropout within attention or the feed-forward
    if isinstance(part, nn.MultiheadAttention):
        part.dropout = 0.0
    elif isinstance(part, nn.TransformerEncoderLayer | nn.TransformerDecoderLayer):
        part.dropout = nn.Identity()

angles = torch.arange(512)[:, None] / 10000 ** (torch.arange(0, d_model, 2) / d_model)
positions = torch.stack([angles.sin(), angles.cos()], dim=2).flatten(1)


def embed(ids: torch.Tensor) -> torch.Tensor:
    return nn.functional.dropout(
        embedding(ids) * d_model**0.5 + positions[: ids.shape[1]], MODEL["dropout"]
    )


betas = ADAM["beta_1"], ADAM["beta_2"]
adam = torch.optim.Adam(
    [embedding.weight, *model.parameters()],
    ADAM["learning_rate"],
    betas,
    ADAM["epsilon"],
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
    logits = decoded.flatten(0, 1) @ embedding.weight.T
    adam.zero_grad()
    nn.functional.cross_entropy(
        logits, labels.flatten(), ignore_index=0, label_smoothing=0.1
    ).backward()
    adam.step()
    step_done()
