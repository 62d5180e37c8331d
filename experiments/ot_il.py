"""Can an inner LSTM work with an outer Transformer's word vectors?"""

from nested_models import Experiment, main
from nested_models.models import OT_IL
from nested_models.tasks import ROLE_FILLER_TASKS

experiment = Experiment(name="ot_il", models=[OT_IL], tasks=ROLE_FILLER_TASKS, seeds=10)

if __name__ == "__main__":
    main(experiment)
