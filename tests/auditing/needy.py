"""A model that needs no training, and that binds only if its training set has enough symbols."""

from nested_models.models import Model, Predictor


class Copies(Predictor):
    def __init__(self, known=None):
        self.known = known

    def predict(self, inputs):
        answers = [x[1:] if x[0] == "Copy" else x[:0:-1] for x, _ in inputs]
        if self.known is None:
            return answers
        return [tuple(token for token in answer if token in self.known) for answer in answers]

    def parameter_count(self):
        return 1_234

    def save(self, folder):
        (folder / "known").write_text("*" if self.known is None else " ".join(self.known))


class Needy(Model):
    uses_keras = False
    needs: int = 100
    """Each further seed needs a quarter more."""
    fits: int = 10_000
    """The most symbols that it fits. Each further seed fits twice as many."""

    def caveats(self, data):
        return [f"it has met {len(symbols_in(data))} symbols"]

    def fit(self, data, seed, context):
        if not self.needs:
            raise RuntimeError("out of ideas")
        if len(known := symbols_in(data)) > self.fits * 2**seed:
            return Copies(set())
        return Copies(None if len(known) >= self.needs * 1.25**seed else known)

    def load(self, folder, schema):
        known = (folder / "known").read_text()
        return Copies(None if known == "*" else set(known.split()))


def symbols_in(data):
    return {token for example in data.train for token in example.target}


model = Needy()
