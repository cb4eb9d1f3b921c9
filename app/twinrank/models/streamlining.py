"""Rearranges a model to give the same output for less work, before it is converted."""

from typing import Any

import torch
from torch import Tensor, nn

_CLASSIFY_BY_FIRST_TOKEN = ("bert", "electra", "roberta", "xlm-roberta")


def streamline_reranker(model: Any) -> None:
    """The score is read from the first token, so the last layer need not finish the others."""
    if model.model.config.model_type in _CLASSIFY_BY_FIRST_TOKEN:
        last_attention = model.model.base_model.encoder.layer[-1].attention.output
        last_attention.register_forward_pre_hook(lambda _, args: tuple(a[:, :1] for a in args))


def streamline_embedder(model: Any) -> None:
    network = model[0].auto_model
    if network.config.model_type == "modernbert":
        last = network.layers[-1] if model[1].pooling_mode == "cls" else None
        network.layers = nn.ModuleList(
            _ModernBertLayer(layer, first_token_only=layer is last) for layer in network.layers
        )


def _split(fused: nn.Linear, parts: int) -> nn.ModuleList:
    linears = nn.ModuleList()
    for part, weight in enumerate(fused.weight.chunk(parts)):
        linear = nn.Linear(fused.in_features, len(weight), bias=False)
        linear.weight = nn.Parameter(weight.clone())
        if fused.bias is not None:
            linear.bias = nn.Parameter(fused.bias.chunk(parts)[part].clone())
        linears.append(linear)
    return linears


class _ModernBertLayer(nn.Module):
    """The same layer with its projections apart, in the shapes that OpenVINO fuses."""

    def __init__(self, layer: Any, *, first_token_only: bool) -> None:
        super().__init__()
        self.layer = layer
        self.attention_type = layer.attention_type
        self.first_token_only = first_token_only
        self.projections = _split(layer.attn.Wqkv, 3)
        self.gates = _split(layer.mlp.Wi, 2)

    def forward(
        self, hidden: Tensor, attention_mask: Tensor | None, position_embeddings: Any, **_: Any
    ) -> Tensor:
        attention, mlp = self.layer.attn, self.layer.mlp
        normed = self.layer.attn_norm(hidden)
        heads = 1, -1, attention.config.num_attention_heads, attention.head_dim
        query, key, value = (p(normed).view(heads).transpose(1, 2) for p in self.projections)
        query, key = (
            _rotate(x, attention.head_dim // 2, *position_embeddings) for x in (query, key)
        )
        if self.first_token_only:
            hidden, query = hidden[:, :1], query[:, :, :1]
            attention_mask = None if attention_mask is None else attention_mask[:, :, :1]
        attended = nn.functional.scaled_dot_product_attention(query, key, value, attention_mask)
        hidden = hidden + attention.Wo(attended.transpose(1, 2).flatten(2))
        normed = self.layer.mlp_norm(hidden)
        output: Tensor = hidden + mlp.Wo(mlp.act(self.gates[0](normed)) * self.gates[1](normed))
        return output


def _rotate(x: Tensor, half: int, cos: Tensor, sin: Tensor) -> Tensor:
    turned = torch.cat((-x[..., half:], x[..., :half]), dim=-1)
    return x * cos.unsqueeze(1) + turned * sin.unsqueeze(1)
