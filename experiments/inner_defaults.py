"""Do the nested Transformers fit copying/reversal at their defaults?"""

from nested_models import Experiment, main
from nested_models.analysis import Bars
from nested_models.models import OL_IT, OT_IT
from nested_models.tasks import COPY_REVERSE

experiment = Experiment(
    name="inner_defaults",
    models=[OL_IT, OT_IT],
    tasks=[COPY_REVERSE],
    seeds=3,
    figures=[Bars(name="train", split="train")],
)

if __name__ == "__main__":
    main(experiment)
