"""Do temporary forgetting and a stream for each symbol carry a rule to new symbols?"""

from nested_models import Experiment, main
from nested_models.analysis import Bars
from nested_models.auditing.trials import choose
from nested_models.models import FORGETTING, SYMBOL_INVARIANT

plain = FORGETTING.replace(name="plain", label="Plain Transformer", resets=0)

experiment = Experiment(
    name="rival_symbols",
    models=[plain, FORGETTING, SYMBOL_INVARIANT],
    tasks=choose(["copy_reverse"], None, {}),
    seeds=3,
    figures=[Bars(metrics=("rule_accuracy", "new_symbols_accuracy"))],
    note="The questions are those of an audit. The plain Transformer is forgetting with no resets.",
)

if __name__ == "__main__":
    main(experiment)
