import numpy as np
import pytest
from scipy.special import softmax

from nested_models import InputError
from nested_models.inspection import attention_maps, word_vectors
from nested_models.vocabulary import START


def by_hand(attention, vectors):
    """Self-attention's weights, [heads, queries, keys], from the layer's matrices."""
    queries, keys = (
        (vectors @ part.kernel.numpy() + part.bias.numpy()).reshape(
            len(vectors), attention.heads, -1
        )
        for part in (attention.query, attention.key)
    )
    return softmax(np.einsum("qhd,khd->hqk", queries, keys) / keys.shape[-1] ** 0.5, axis=-1)


def weights(table, **where):
    for column, value in where.items():
        table = table[table[column] == value]
    places = table.set_index(["head", "query_place", "key_place"])["weight"].sort_index()
    return places.to_numpy().reshape(places.index.levshape)


def labels(table, axis):
    return list(table.drop_duplicates(f"{axis}_place")[axis])


def test_inner_encoder(transformer):
    side = transformer.keras_models()["inner"].encoder
    words = word_vectors(transformer, "ab $a$ éé").to_numpy()
    vectors = np.asarray(side.embedding(words)) + side.positions.table.numpy()
    table = attention_maps(transformer, "ab $a$ éé", kind="encoder").table
    assert labels(table, "query") == labels(table, "key") == ["ab", "$a$", "éé"]
    expected = by_hand(side.blocks[0].mixer, vectors)
    np.testing.assert_allclose(weights(table), expected, atol=1e-5)


def test_outer_encoder(transformer):
    outer = transformer.predictor.outer
    encoder = outer.network.model.encoder
    letters = encoder.embedding.table.numpy()[outer.letters.ids("éa")]
    vectors = letters + encoder.positions.table.numpy()[:2]
    table = attention_maps(transformer, "éa", outer=True, kind="encoder").table
    expected = by_hand(encoder.blocks[0].mixer, vectors)
    np.testing.assert_allclose(weights(table), expected, atol=1e-6)


def test_the_outer_decoder_is_shown_attending_to_padding(transformer):
    table = attention_maps(transformer, "éa", outer=True, kind="cross").table
    assert labels(table, "key") == ["é", "a", "<pad>"]
    np.testing.assert_allclose(weights(table).sum(axis=-1), 1, atol=1e-5)


def test_each_layer_of_bert(classifier):
    backbone = classifier.keras_models()["model"].encoder
    vectors = classifier.activations(["a b | b a"])["encoder.input"][:, :7]
    table = attention_maps(classifier, "ab | ba").table
    assert labels(table, "key") == ["<start>", "a", "b", "<stop>", "b", "a", "<stop>"]
    for layer, block in enumerate(backbone.blocks, start=1):
        expected = by_hand(block.mixer, np.asarray(vectors)[0])
        np.testing.assert_allclose(weights(table, layer=layer), expected, atol=1e-5)
        vectors = block(vectors, np.ones((1, 7), bool))


def test_a_decoder_is_watched_on_its_own_answer(translator):
    [answer], predictor = translator.predict(["Reverse a b c"]), translator.predictor
    table = attention_maps(translator, "Reverse abc", kind="decoder").table
    assert labels(table, "query") == [*answer]
    assert labels(table, "key") == ["<start>", *answer[:-1]]

    decoder = predictor.network.model.decoder
    prefix = np.array([[START, *predictor.layout.vocabulary.ids(answer[:-1])]])
    vectors = decoder.embedding(prefix) + decoder.positions.table[: len(answer)]
    vectors = np.asarray(decoder.norm(vectors + decoder.segments.table[0]))[0]
    causal = np.tril(by_hand(decoder.blocks[0].mixer, vectors))
    expected = causal / causal.sum(axis=-1, keepdims=True)
    np.testing.assert_allclose(weights(table, layer=1), expected, atol=1e-5)


def test_what_has_no_attention_is_refused(lstm, indirection, classifier):
    for trial, options, message in [
        (lstm, {}, "ol_il/nf/1000 has no Transformer over words"),
        (indirection, {}, "no Transformer over words"),
        (lstm, {"outer": True}, "no Transformer over letters"),
        (classifier, {"outer": True}, "no outer model"),
        (classifier, {"kind": "cross"}, "no cross attention"),
        (classifier, {"text": "a b"}, "takes two sequences"),
        (classifier, {"text": "z | z"}, "unknown token 'z'"),
    ]:
        with pytest.raises(InputError, match=message):
            attention_maps(trial, **options)
