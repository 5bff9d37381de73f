import re

from kformer.data.synthetic import generate

PAIRS = generate(20_000)


def test_each_source_has_one_translation():
    assert len(dict(PAIRS)) == 20_000


def test_the_grammar_reorders():
    for english, german in [
        (r"twenty-one", r"einundzwanzig"),
        (r"half past twelve", r"halb eins"),
        (r"March the third", r"dritten März"),
        (r"must buy", r"muss .* kaufen\.$"),
        (r"^At one o'clock, the child sells", r"^Um ein Uhr verkauft das Kind"),
    ]:
        targets = [target for source, target in PAIRS if re.search(english, source)]
        assert targets and all(re.search(german, target) for target in targets)
