"""How does a model of each paper fare on a task of the other?"""

from nested_models import Experiment, main
from nested_models.analysis import Bars
from nested_models.models import BERT, OL_IL
from nested_models.tasks import COPY_REVERSE, NF

# On NF it is the same as OL/IL, which keeps the paper's loss and schedule there.
unchanged = OL_IL.replace(name="ol_il_paper", label="OL/IL, as in the paper", as_in_paper=True)

experiment = Experiment(
    name="across_papers",
    models=[unchanged, OL_IL, BERT],
    tasks=[NF, COPY_REVERSE.replace(mix=0.5)],
    figures=[Bars(name="test"), Bars(name="train", split="train")],
)

if __name__ == "__main__":
    main(experiment)
