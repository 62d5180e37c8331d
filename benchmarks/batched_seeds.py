"""Would several seeds train faster as one batched model? Times the gradient of OL/IL on JAX."""

from timeit import repeat
from typing import Any

import numpy as np

from nested_models.models import InnerLSTM, WordVectors
from nested_models.tasks import SG
from nested_models.training.devices import import_keras


def main() -> None:
    import_keras("jax", lean=True)
    import jax

    from nested_models.models.nested.predictor import TrainedNeuralInner
    from nested_models.training.backend import compiled

    data, rng = SG.data(1_000), np.random.default_rng(0)
    vectors = WordVectors(lambda words: rng.normal(size=(len(words), 200)), (1, 200))
    inner = TrainedNeuralInner(InnerLSTM().resolved(True), data.schema, vectors, 0)
    network, batch = inner.network.model, next(inner.examples(data.train).in_order(100))
    objective = compiled(network, network.objective)
    gradient = jax.grad(lambda values, batch: objective(values, batch)[0])

    def seconds(function: Any, arguments: Any) -> float:
        runs = repeat(lambda: jax.block_until_ready(function(*arguments)), number=1, repeat=30)
        return float(np.median(runs))

    one = [variable.value for variable in network.variables], batch
    four = jax.tree.map(lambda array: jax.numpy.stack([array] * 4), one)
    apart, together = seconds(jax.jit(gradient), one), seconds(jax.jit(jax.vmap(gradient)), four)
    print(f"A gradient of OL/IL: {apart * 1e3:.1f} ms alone, {together / 4 * 1e3:.1f} ms in fours")


if __name__ == "__main__":
    main()
