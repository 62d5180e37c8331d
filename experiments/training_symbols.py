"""How many symbols, and how much mixing of them, must training have before new symbols are copied?

The task is the audit's `copy_reverse`, with five-letter words as its symbols. Half of the training
symbols go with `Copy` and half with `Reverse`, and MIX is how often an example takes the other
half. Every cell has 16,000 training examples, and a seed is asked the same new symbols in each.
"""

from nested_models import Experiment, main
from nested_models.analysis import Heatmap
from nested_models.auditing.trials import SIZED_COPY_REVERSE
from nested_models.models import LSTM, OL_IT, TRANSFORMER

experiment = Experiment(
    name="training_symbols",
    models=[TRANSFORMER, LSTM, OL_IT],
    tasks=[SIZED_COPY_REVERSE],
    seeds=3,
    sweep={"task.training_symbols": [20, 40, 80, 320, 1_280], "task.mix": [0, 0.1, 0.5]},
    figures=[Heatmap(x="task.training_symbols", y="task.mix", metric="new_symbols_accuracy")],
)

if __name__ == "__main__":
    main(experiment)
