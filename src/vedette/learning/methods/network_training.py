"""Training a network, on a GPU where there is one, and turning it into an ONNX graph."""

import copy
import io
import warnings

import numpy as np
import onnx
import torch
from onnx import helper, numpy_helper
from torch import Tensor, nn

from vedette.learning.methods.deep import Deep
from vedette.learning.methods.examples import Examples
from vedette.learning.methods.method import Run
from vedette.learning.methods.networks import network
from vedette.learning.parts.graph import Graph

_VALIDATION_SHARE = 0.1
_BATCH, _LEAST_BATCHES = 256, 40


def trained(method: Deep, rows: Examples, run: Run) -> Graph:
    device = torch.device("cuda" if torch.cuda.is_available() else "cpu")
    torch.set_flush_denormal(True)  # fading gradients are otherwise many times slower
    try:
        with torch.random.fork_rng(), torch.backends.cudnn.flags(True, False, deterministic=True):
            torch.manual_seed(run.seed)
            outputs = 1 if rows.classes == 2 else rows.classes
            layers = network(method.name, len(rows.sizes), outputs).to(device)
            _train(layers, method, rows, run, device)
    finally:
        torch.set_flush_denormal(False)
    graph = exported(layers.cpu().eval(), len(rows.sizes))
    return Graph(_quantised(graph) if method.int8 else graph)


def _train(layers: nn.Module, method: Deep, rows: Examples, run: Run, device: torch.device) -> None:
    """Adam, with a rate that rises and falls once. The best epoch on validation rows is kept."""
    points = torch.tensor(rows.matrix, device=device).contiguous()
    labels = torch.tensor(rows.labels, dtype=torch.int64, device=device)
    is_held_out = torch.tensor(rows.is_held_out(_VALIDATION_SHARE, run.seed))
    fitting, held = (side.nonzero()[:, 0] for side in (~is_held_out, is_held_out))
    held = held if len(held) else fitting

    def loss(batch: Tensor) -> Tensor:
        raw, truth = layers(points[batch]), labels[batch]
        if rows.classes == 2:
            return nn.functional.binary_cross_entropy_with_logits(raw[:, 0], truth.float())
        return nn.functional.cross_entropy(raw, truth)

    size = min(_BATCH, max(len(fitting) // _LEAST_BATCHES, 8))
    steps = method.epochs * -(-len(fitting) // size)
    adam = torch.optim.Adam(layers.parameters(), fused=True)
    rate = torch.optim.lr_scheduler.OneCycleLR(
        adam, method.learning_rate, steps + 20, pct_start=0.1
    )
    run.progress.stage(f"Training {method.name}", steps)
    least, best_epoch, best = float("inf"), 0, copy.deepcopy(layers.state_dict())
    for epoch in range(method.epochs):
        layers.train()
        for batch in torch.split(fitting[torch.randperm(len(fitting))], size):
            adam.zero_grad()
            loss(batch).backward()  # type: ignore[no-untyped-call]
            nn.utils.clip_grad_norm_(layers.parameters(), 1)
            adam.step()
            rate.step()
            run.progress.advance(1)
        layers.eval()
        with torch.no_grad():
            total = sum(float(loss(batch)) * len(batch) for batch in torch.split(held, 1024))
        if total < least:
            least, best_epoch, best = total, epoch, copy.deepcopy(layers.state_dict())
        elif epoch - best_epoch >= method.patience:
            break
    layers.load_state_dict(best)


def exported(layers: nn.Module, features: int) -> bytes:
    graph = io.BytesIO()
    # The newer exporter needs another package, and takes many seconds over a recurrent layer.
    with warnings.catch_warnings(action="ignore"):
        torch.onnx.export(
            layers,
            (torch.zeros(2, features),),
            graph,  # type: ignore[arg-type]
            input_names=["features"],
            dynamic_axes={"features": {0: "rows"}},
            dynamo=False,
        )
    return graph.getvalue()


def _quantised(graph: bytes) -> bytes:
    """Weights are stored as int8, with a scale for each row of a matrix.

    Activations stay floats: quantising them would make a row's score depend on its batch.
    """
    model = onnx.load_from_string(graph)
    for stored in list(model.graph.initializer):
        weights, name = numpy_helper.to_array(stored), stored.name
        if weights.dtype == np.float32 and weights.ndim > 1 and weights.shape[-1] > 1:
            scales = np.abs(weights).max(axis=-1, keepdims=True).clip(1e-12) / 127
            small = (weights / scales).round().astype(np.int8)
            stored.CopyFrom(numpy_helper.from_array(small, f"{name}.int8"))
            model.graph.initializer.append(numpy_helper.from_array(scales, f"{name}.scales"))
            as_floats = f"{name}.floats"
            model.graph.node.insert(
                0, helper.make_node("Mul", [as_floats, f"{name}.scales"], [name])
            )
            cast = helper.make_node("Cast", [stored.name], [as_floats], to=onnx.TensorProto.FLOAT)
            model.graph.node.insert(0, cast)
    return bytes(model.SerializeToString())
