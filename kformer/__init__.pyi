from . import layers as layers
from . import plots as plots
from .config import ModelConfig as ModelConfig
from .data.corpus import read_corpus as read_corpus
from .documents.summary import FileCounts as FileCounts
from .evaluation.scores import Comparison as Comparison
from .evaluation.scores import Scores as Scores
from .exporting.versions import export as export
from .importing.pipeline import import_model as import_model
from .model import Transformer as Transformer
from .protection.faults import check as check
from .storage.model_folder import save as save
from .support.messages import KformerError as KformerError
from .text.tokenizer import Tokenizer as Tokenizer
from .training.dataset import batches as batches
from .training.losses import SmoothedCrossEntropy as SmoothedCrossEntropy
from .training.pipeline import train as train
from .training.schedule import WarmupSchedule as WarmupSchedule
from .translator import Attention as Attention
from .translator import Translation as Translation
from .translator import Translator as Translator
from .translator import load as load

__version__: str
