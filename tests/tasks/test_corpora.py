import re

from nested_models.tasks.corpora import corpus, draw_corpora


def test_corpora_are_disjoint_lists_of_ten_thousand_five_letter_words():
    pretrain, pretest = set(corpus("pretrain")), set(corpus("pretest"))
    assert len(pretrain) == len(pretest) == 10_000
    assert not pretrain & pretest
    assert all(re.fullmatch("[a-z]{5}", word) for word in pretrain | pretest)


def test_the_stated_seed_gives_the_shipped_files():
    assert draw_corpora() == {name: list(corpus(name)) for name in ("pretrain", "pretest")}
