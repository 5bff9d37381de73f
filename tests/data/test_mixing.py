import pytest

from kformer.data.mixing import MixedStream


class Numbered:
    """A stream whose batches are its name and their numbers."""

    def __init__(self, name):
        self.name = name

    def __getitem__(self, index):
        return self.name, index


@pytest.mark.parametrize("share", [0.1, 0.2, 1 / 3, 0.5, 0.75, 0.99])
@pytest.mark.parametrize("accumulate", [1, 3])
def test_each_stream_keeps_its_order_and_its_share_at_every_point(share, accumulate):
    stream = MixedStream(Numbered("main"), Numbered("added"), share, accumulate)
    batches = [stream[index] for index in range(300 * accumulate)]
    for name in ("main", "added"):
        numbers = [number for source, number in batches if source == name]
        assert numbers == list(range(len(numbers)))

    added = 0
    for update in range(300):
        (name,) = {source for source, _ in batches[update * accumulate :][:accumulate]}
        added += name == "added"
        assert abs(added - share * (update + 1)) <= 1
