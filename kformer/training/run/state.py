"""How far a run has come. A checkpoint stores this beside the weights."""

from pydantic import BaseModel

from kformer.config import Settings
from kformer.languages import UNKNOWN_LANGUAGES, Languages


class Validation(BaseModel, frozen=True, ser_json_inf_nan="constants"):
    step: int
    bleu: float
    perplexity: float

    @property
    def rank(self) -> tuple[float, float]:
        """Higher is better. Perplexity decides between equal BLEU, such as the zeros that a run begins with."""
        return self.bleu, -self.perplexity


class RunState(BaseModel):
    settings: Settings
    fingerprints: dict[str, str]
    languages: Languages = UNKNOWN_LANGUAGES  # by which the corpora's columns were chosen
    has_parent: bool = False
    keeps_invisible: bool = False  # a run that began with these two must go on with them
    trains_on_validation: bool = False
    batches: int = 0  # the position in the data
    seconds: float = 0.0
    validations: list[Validation] = []

    @property
    def step(self) -> int:
        return self.batches // self.settings.training.accumulate

    @property
    def best(self) -> Validation | None:
        return max(self.validations, key=lambda validation: validation.rank, default=None)

    @property
    def start(self) -> Validation | None:
        """The score of the model that is fine-tuned, from before the first step."""
        return self.validations[0] if self.validations and self.validations[0].step == 0 else None

    @property
    def validated(self) -> bool:
        """Whether the present weights have been validated."""
        return bool(self.validations) and self.validations[-1].step == self.step

    @property
    def out_of_patience(self) -> bool:
        patience, best = self.settings.training.patience, self.best
        return bool(patience and best and sum(v.step > best.step for v in self.validations) >= patience)
