"""Does a learned letter embedding in the outer LSTM help the inner LSTM?"""

from nested_models import Experiment, main
from nested_models.models import OL_IL_EMBED
from nested_models.tasks import ROLE_FILLER_TASKS

experiment = Experiment(name="ol_il_embed", models=[OL_IL_EMBED], tasks=ROLE_FILLER_TASKS, seeds=10)

if __name__ == "__main__":
    main(experiment)
