"""Our BERT and RoBERTa against those of `transformers`, on the published weights.

`make test-reference` runs this file; its name keeps it out of the other suites.
"""

import json
import subprocess
import sys
from operator import attrgetter

import numpy as np
import pytest

from nested_models.models import BERT, ROBERTA
from nested_models.vocabulary import Sizes

# In a process of its own, since PyTorch and TensorFlow do not always share one.
THEIRS = """
import json, sys
import numpy, torch, transformers

name, file, pairs = sys.argv[1], sys.argv[2], json.loads(sys.argv[3])
tokenizer = transformers.AutoTokenizer.from_pretrained(name)
given = tokenizer(*pairs, padding=True, return_tensors="pt")
model = transformers.AutoModel.from_pretrained(name).eval()
with torch.no_grad():
    arrays = {"hidden": model(**given).last_hidden_state, **given, **model.state_dict()}
numpy.savez(file, **{key: value.numpy() for key, value in arrays.items()})
"""
PAIRS = [["Attention is not enough.", "a b c"], ["Do Transformers bind variables?", "c b a"]]
BLOCK = {
    "attention.self.query": "mixer.query",
    "attention.self.key": "mixer.key",
    "attention.self.value": "mixer.value",
    "attention.output.dense": "mixer.join",
    "attention.output.LayerNorm": "mixer_norm",
    "intermediate.dense": "expand",
    "output.dense": "contract",
    "output.LayerNorm": "output_norm",
}


@pytest.mark.parametrize(
    ("model", "name"),
    [(BERT, "google-bert/bert-base-uncased"), (ROBERTA, "FacebookAI/roberta-base")],
    ids=["bert", "roberta"],
)
def test_hidden_states_match(model, name, tmp_path):
    file = tmp_path / "theirs.npz"
    subprocess.run([sys.executable, "-c", THEIRS, name, file, json.dumps(PAIRS)], check=True)
    with np.load(file) as arrays:
        theirs = dict(arrays)
    tokens, positions, segments = (
        theirs[f"embeddings.{kind}_embeddings.weight"]
        for kind in ("word", "position", "token_type")
    )
    backbone = model.replace(size="base").network(Sizes(len(tokens) + 1, 512, 0, 2)).encoder

    def take(layer, prefix):
        layer.set_weights([theirs[f"{prefix}.weight"].T, theirs[f"{prefix}.bias"]])

    # Our id 0 is padding, so theirs move up by one.
    backbone.embedding.set_weights([np.pad(tokens, [(1, 0), (0, 0)])])
    if model.architecture.segments:
        backbone.segments.set_weights([segments])
    else:
        positions = positions + segments  # Their RoBERTa adds one constant row instead.
    backbone.positions.set_weights([positions])
    take(backbone.norm, "embeddings.LayerNorm")
    for number, block in enumerate(backbone.blocks):
        for prefix, ours in BLOCK.items():
            take(attrgetter(ours)(block), f"encoder.layer.{number}.{prefix}")

    present = theirs["attention_mask"] == 1
    ids = ((theirs["input_ids"] + 1) * present).astype("int32")
    hidden = backbone(ids, segments=theirs.get("token_type_ids", ids * 0).astype("int32")).vectors
    difference = np.abs(np.array(hidden) - theirs["hidden"])[present].max()
    print(f"\n{name}: the largest difference is {difference:.1e}")
    assert not present.all()
    assert difference < 1e-4
