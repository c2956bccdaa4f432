"""A GRU that trains quickly on a CPU too, where torch has a fused path only for the LSTM."""

from typing import Any

import torch
from torch import Tensor, nn


class Gru(nn.GRU):
    def forward(self, x: Tensor, first: Tensor | None = None) -> tuple[Tensor, Tensor]:  # type: ignore[override]
        if x.is_cuda:
            return super().forward(x, first)
        if first is None:
            first = x.new_zeros(self.num_layers, x.shape[1], self.hidden_size)
        lasts = []
        weights: Any = self.all_weights
        for state, (entry, recurrent, entry_bias, recurrent_bias) in zip(first, weights, strict=True):
            x = _Recurrence.apply(nn.functional.linear(x, entry, entry_bias), state, recurrent, recurrent_bias)
            lasts.append(x[-1])
        return x, torch.stack(lasts)


class _Recurrence(torch.autograd.Function):
    """Only what depends on the step before stays in the loops. The rest is done for all steps at once.

    `inputs` and `recurrents` are the linear maps of the input and of the last state. Each has three parts: for the
    reset gate, the update gate and the candidate state.
    """

    @staticmethod
    def forward(context: Any, inputs: Tensor, first: Tensor, weight: Tensor, bias: Tensor) -> Tensor:
        size, matrix = first.shape[1], weight.T.contiguous()
        gates, candidates = (
            part.to(torch.float32, copy=True).contiguous() for part in inputs.split([2 * size, size], 2)
        )
        recurrents, states = first.new_empty(inputs.shape), first.new_empty(len(inputs) + 1, *first.shape)
        states[0] = first
        views = (
            recurrents,
            *recurrents.split([2 * size, size], 2),
            gates,
            *gates.chunk(2, 2),
            candidates,
            states[:-1],
            states[1:],
        )
        for recurrent, to_gate, to_candidate, gate, reset, update, candidate, before, after in zip(*views, strict=True):
            torch.addmm(bias, before, matrix, out=recurrent)
            gate.add_(to_gate).sigmoid_()
            candidate.addcmul_(reset, to_candidate).tanh_()
            torch.lerp(candidate, before, update, out=after)
        context.save_for_backward(gates, candidates, recurrents[..., 2 * size :], states, weight)
        context.precision = inputs.dtype
        return states[1:]

    @staticmethod
    def backward(context: Any, *outputs: Tensor) -> tuple[Tensor, ...]:
        gates, candidates, candidate_recurrents, states, weight = context.saved_tensors
        (reset, update), before = gates.chunk(2, 2), states[:-1]
        # What one unit of a state's gradient gives each of the three sums that make it.
        to_candidate = (1 - update).mul_(1 - candidates.square())
        to_recurrent = to_candidate * reset
        to_reset = (to_recurrent * candidate_recurrents).mul_(1 - reset)
        to_update = (before - candidates).mul_(update).mul_(1 - update)
        slopes = torch.stack([to_reset, to_update, to_recurrent], 2)
        totals = torch.cat([torch.zeros_like(states[:1]), outputs[0]])
        views = (slopes, slopes.flatten(2), update, totals[1:], totals[1:, :, None], totals[:-1])
        for slope, flat, update_now, total, by_gate, earlier in reversed(list(zip(*views, strict=True))):
            slope.mul_(by_gate)
            earlier.addcmul_(total, update_now).addmm_(flat, weight)
        rows = slopes.flatten(2).flatten(0, 1)
        of_bias = rows.sum(0)
        of_weight = rows.to(context.precision).T @ before.flatten(0, 1).to(context.precision)
        torch.mul(to_candidate, totals[1:], out=slopes[:, :, 2])
        return slopes.flatten(2), totals[0], of_weight, of_bias
