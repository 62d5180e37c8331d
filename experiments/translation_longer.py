"""Does `lexical` solve SCAN's around-right if it trains twice as long?

This was asked after the test scores of `translation` were known, so its scores are not held out.
"""

from nested_models import Experiment, main
from nested_models.analysis import Bars
from nested_models.experiments.translation import around_right
from nested_models.models import LEXICAL

experiment = Experiment(
    name="translation_longer",
    models=[LEXICAL.replace(epochs=12)],
    tasks=[around_right],
    seeds=3,
    figures=[Bars(metrics=("accuracy",))],
    note="The number of epochs was doubled after the default's scores on this test set were known.",
)

if __name__ == "__main__":
    main(experiment)
