"""Times one trial in this process: `python -m benchmarks.one_trial ours|stock MODEL SHARE STORE`.

The clock starts once Keras is imported and the outer model is in the store, and covers building,
compiling, training and scoring. The result is one line of JSON.
"""

import json
import sys
import warnings
from typing import Any

from benchmarks.clock import Clock
from nested_models.models import MODELS, Nested
from nested_models.runs.job import peak_memory_mb
from nested_models.runs.store import Store, StoreContext
from nested_models.tasks import COPY_DETECTION, SG, Data
from nested_models.training.devices import backend_name, import_keras

SEED = 1_000


class Ticking(StoreContext):
    clock: Clock

    def progress(self, stage: str, done: float) -> None:
        if done:
            self.clock.tick(stage)


def shortened(model: Any, data: Data, share: float) -> Any:
    if isinstance(model, Nested):
        return model.replace(epochs=round(model.inner.resolved(True).epochs * share))
    return model.replace(epoch_size=round(len(data.train) * share))


def ours(model: Any, data: Data, share: float, context: Ticking) -> tuple[float, float, Any]:
    context.clock = Clock()
    predictor = shortened(model, data, share).fit(data.for_training(), SEED, context)
    answers = {name: predictor.predict([e.input for e in s]) for name, s in data.splits.items()}
    loss = [value for _, _, metric, value in context.history if metric == "loss"][-1]
    return context.clock.whole(share), loss, answers["test"]


def stock(model: Any, data: Data, share: float, context: Ticking) -> tuple[float, float, Any]:
    from benchmarks import stock_bert
    from benchmarks.stock_nested import StockNested

    warnings.simplefilter("ignore")
    short = shortened(model, data, share).flat()
    if not isinstance(model, Nested):
        loss, answers = stock_bert.trial(model, data, SEED, short["epoch_size"], clock := Clock())
        return clock.whole(share), loss, answers["test"]
    untrained = model.replace(epochs=0).fit(data.for_training(), SEED, context)
    clock, sentences = Clock(), [example.input.tokens for example in data.test]
    baseline = StockNested(model, untrained)
    loss = baseline.fit(data, short["epochs"], clock)
    for sentence in sentences[: round(len(sentences) * share)]:
        baseline.answer([sentence])
        clock.tick("decoding")
    return clock.whole(share), loss, baseline.answer(sentences)


def main(side: str, name: str, share: str, store: str) -> None:
    import_keras(backend_name(), lean=side == "ours")
    model = MODELS[name]
    task = SG if isinstance(model, Nested) else COPY_DETECTION.replace(mix=0.5)
    data, context = task.data(SEED), Ticking(Store(store), "benchmark", float("inf"))
    seconds, loss, answers = {"ours": ours, "stock": stock}[side](
        model, data, float(share), context
    )
    scores = task.score(data.test, answers)
    accuracy = scores.get("word_accuracy", scores["accuracy"])
    print(
        json.dumps({"seconds": seconds, "loss": loss, "accuracy": accuracy, "mb": peak_memory_mb()})
    )


if __name__ == "__main__":
    main(*sys.argv[1:])
