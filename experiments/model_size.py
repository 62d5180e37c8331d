"""Does the paper's success at copying and reversal with MIX = 0 come with the model's size?

It has one seed, because a trial of the largest size takes half an hour or more. Table 2 has three
of `small`.
"""

from nested_models import Experiment, main
from nested_models.analysis import Curves
from nested_models.models import BERT
from nested_models.tasks import COPY_REVERSE

experiment = Experiment(
    name="model_size",
    models=[BERT],
    tasks=[COPY_REVERSE],
    sweep={"model.size": ["tiny", "small", "medium", "large"]},
    figures=[Curves(name="size", x="model.size", metrics=("accuracy", "opposite_rate"))],
    note="Each size has its own training settings, and all are far smaller than the paper's base.",
)

if __name__ == "__main__":
    main(experiment)
