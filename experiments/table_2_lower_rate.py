"""Does Table 2 of Gröndahl and Asokan (2022) come out as they report at a tenth of our rate?"""

from nested_models import Experiment, main
from nested_models.analysis import Curves, PaperTable
from nested_models.models import BERT, ROBERTA
from nested_models.tasks import VOCABULARY_TASKS

experiment = Experiment(
    name="table_2_lower_rate",
    models=[BERT.replace(learning_rate=3e-4), ROBERTA.replace(learning_rate=3e-4)],
    tasks=VOCABULARY_TASKS,
    seeds=3,
    sweep={"task.mix": [0, 0.01, 0.1, 0.5]},
    figures=[PaperTable(number=2), Curves(name="mix", x="task.mix", published=True)],
    note="The learning rate is 3e-4. We chose it after seeing the paper's figures.",
)

if __name__ == "__main__":
    main(experiment)
