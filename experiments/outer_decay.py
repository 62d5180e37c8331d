"""Does the weight decay of the authors' outer Transformer explain the paper's weak OT/IL?

Their notebook pretrains it with the AdamW of TensorFlow Addons, whose decay of 0.01 is not scaled
by the rate. Every step takes 1% off every weight, which here is a decay of 10 at a rate of 0.001.
"""

from nested_models import Experiment, main
from nested_models.analysis import Bars
from nested_models.models import OT_IL, OT_IT, Nested, Outer, OuterTransformer
from nested_models.tasks import SG

no_decay = OuterTransformer(epochs=5, batch_size=100, warmup=0, decay="none", clip_norm=None)
matrices = no_decay.replace(weight_decay=10)
authors = matrices.replace(decayed_weights="all")


def around(preset: Nested, outer: Outer, name: str, label: str) -> Nested:
    return preset.replace(
        outer=outer, name=f"{preset.name}_{name}", label=f"{preset.label}, {label}"
    )


# The authors' script trains the inner LSTM for longer than their Table 1 says.
longer = OT_IL.replace(optimizer="adam", epochs=300, batch_size=30)
# Their inner Transformer has a constant rate, and Keras's starting positions.
constant = OT_IT.replace(warmup=0, decay="none", clip_norm=None, positions="uniform")

experiment = Experiment(
    name="outer_decay",
    models=[
        OT_IL,
        around(OT_IL, no_decay, "no_decay", "no decay"),
        around(OT_IL, matrices, "matrices", "decay of matrices"),
        around(OT_IL, authors, "authors", "authors' decay"),
        around(longer, authors, "authors_longer", "authors' decay, 300 epochs"),
        OT_IT,
        around(OT_IT, authors, "authors", "authors' decay"),
        around(constant, authors, "authors_constant", "authors' decay and training"),
    ],
    tasks=[SG],
    seeds=5,
    figures=[Bars(metrics=("word_accuracy",))],
)

if __name__ == "__main__":
    main(experiment)
