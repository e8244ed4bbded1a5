"""Training DeepLog's network, and turning it into an ONNX graph."""

from typing import TYPE_CHECKING

import numpy as np
import torch
from torch import Tensor, nn

from vedette.learning.methods.network_training import exported
from vedette.learning.parts.graph import Graph
from vedette.learning.parts.part import Array

if TYPE_CHECKING:
    from vedette.learning.sequences.methods import DeepLog, Examples

_BATCH, _EMBEDDING = 128, 32
_HIDDEN_SHARE = 0.1


class _Network(nn.Module):
    def __init__(self, events: int, units: int, layers: int) -> None:
        super().__init__()
        self.embedding = nn.Embedding(events + 1, _EMBEDDING, padding_idx=events)  # the unknown
        self.lstm = nn.LSTM(_EMBEDDING, units, layers, batch_first=True)
        self.output = nn.Linear(units, events)

    def forward(self, before: Tensor) -> Tensor:
        events = self.embedding(before.long())
        if self.training:  # so that one odd event in the history does not make the next odd too
            events = events * (torch.rand(before.shape) >= _HIDDEN_SHARE)[..., None]
        states, _ = self.lstm(events)
        odds: Tensor = self.output(states[:, -1])
        return odds


def trained(method: "DeepLog", windows: Array, times: Array, examples: "Examples") -> Graph:
    """From distinct windows and how many `times` each came.

    They are drawn by the root of that, so that rare but normal paths are learned too.
    """
    threads = torch.get_num_threads()
    torch.set_num_threads(1)  # a network this small is no quicker on more
    torch.set_flush_denormal(True)
    try:
        with torch.random.fork_rng(devices=[]):
            torch.manual_seed(examples.seed)
            network = _Network(examples.events, method.units, method.layers)
            _train(network, method, windows, np.cumsum(np.sqrt(times)), examples)
    finally:
        torch.set_flush_denormal(False)
        torch.set_num_threads(threads)
    return Graph(exported(network.eval(), method.history))


def _train(
    network: _Network, method: "DeepLog", windows: Array, shares: Array, examples: "Examples"
) -> None:
    random = np.random.default_rng(examples.seed)
    adam = torch.optim.Adam(network.parameters(), fused=True)
    rate = torch.optim.lr_scheduler.OneCycleLR(
        adam, method.learning_rate, method.steps + 20, pct_start=0.1
    )
    for _ in range(method.steps):
        drawn = np.searchsorted(shares, random.random(_BATCH) * shares[-1])
        batch = torch.tensor(windows[drawn], dtype=torch.int64)
        adam.zero_grad()
        loss = nn.functional.cross_entropy(network(batch[:, :-1]), batch[:, -1])
        loss.backward()  # type: ignore[no-untyped-call]
        nn.utils.clip_grad_norm_(network.parameters(), 1)
        adam.step()
        rate.step()
        examples.progress.advance(1)
