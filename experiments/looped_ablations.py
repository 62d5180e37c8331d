"""Which of its relations does `looped` need, and what does its loop add?"""

from nested_models import Experiment, main
from nested_models.analysis import Bars
from nested_models.auditing.trials import choose
from nested_models.models import LOOPED

RELATIONS = ("offset", "same_symbol", "same_rank", "mirrored_rank")

experiment = Experiment(
    name="looped_ablations",
    models=[
        LOOPED,
        LOOPED.replace(name="two_passes", label="At most two passes", passes=2),
        LOOPED.replace(name="no_exploration", label="Without exploration", exploration=0),
        *(
            LOOPED.replace(name=f"no_{r}", label=f"Without {r.replace('_', ' ')}", without=[r])
            for r in RELATIONS
        ),
    ],
    tasks=choose(["assignments", "copy_reverse_detection"], None, {}),
    seeds=1,
    figures=[Bars(metrics=("rule_accuracy", "longer_accuracy"))],
    note="The questions are those of an audit, whose longer inputs have up to four times the size.",
)

if __name__ == "__main__":
    main(experiment)
