"""At which learning rate does each published rival best learn a rule, in familiar symbols?

This is how their rates were chosen, so it uses a development seed. `copy_reverse` stands for the
papers' tasks, and `recall` for the harder rules over variables. A rival takes the rate at which it
fits the most tasks, and in a tie the Transformer's 0.002.
"""

from nested_models import Experiment, main
from nested_models.analysis import Curves
from nested_models.auditing.trials import choose
from nested_models.models import (
    ABSTRACTOR,
    DUAL_ATTENTION,
    FORGETTING,
    SYMBOL_INVARIANT,
    TP_TRANSFORMER,
    TRANSFORMER,
)

experiment = Experiment(
    name="rival_rates",
    models=[TP_TRANSFORMER, DUAL_ATTENTION, ABSTRACTOR, FORGETTING, SYMBOL_INVARIANT, TRANSFORMER],
    tasks=choose(["recall", "copy_reverse"], 2_000, {}),
    seeds=[1_000],
    sweep={"model.learning_rate": [0.0007, 0.002, 0.006]},
    figures=[Curves(x="model.learning_rate", scale="log", metrics=("held_out_accuracy",))],
)

if __name__ == "__main__":
    main(experiment)
