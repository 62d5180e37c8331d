"""Do BERT and RoBERTa carry a rule across vocabularies? Table 2 of Gröndahl and Asokan (2022)."""

from nested_models import Experiment, main
from nested_models.analysis import Curves, PaperTable
from nested_models.models import BERT, ROBERTA
from nested_models.tasks import VOCABULARY_TASKS

experiment = Experiment(
    name="table_2",
    models=[BERT, ROBERTA],
    tasks=VOCABULARY_TASKS,
    seeds=3,
    sweep={"task.mix": [0, 0.01, 0.1, 0.5]},
    figures=[PaperTable(number=2), Curves(name="mix", x="task.mix", published=True)],
)

if __name__ == "__main__":
    main(experiment)
