"""Does our small BERT learn more than the paper's because of its higher learning rate?

The paper's BERT never learns copy/reverse detection, and gains less from MIX = 0.1 than ours.
Here the network stays the same, and its rate falls to the default of the paper's library.
"""

from nested_models import Experiment, main
from nested_models.analysis import Bars
from nested_models.models import BERT
from nested_models.tasks import COPY_DETECTION, COPY_REVERSE_DETECTION

lower = BERT.replace(name="bert_lower_rate", label="BERT, rate 3e-4", learning_rate=3e-4)
papers = BERT.replace(name="bert_papers_rate", label="BERT, rate 4e-5", learning_rate=4e-5)

experiment = Experiment(
    name="learning_rate",
    models=[BERT, lower, papers],
    tasks=[COPY_DETECTION.replace(mix=0.1), COPY_REVERSE_DETECTION.replace(mix=0.1)],
    seeds=3,
    figures=[Bars(metrics=("f1",))],
    note="BERT's own rate is 3e-3, and the default of the paper's library is 4e-5.",
)

if __name__ == "__main__":
    main(experiment)
