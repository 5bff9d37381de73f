"""`kformer import`, `export` and `serve`, which bring a model in and take it out."""

import os
from pathlib import Path
from typing import Annotated

from typer import Argument, Option

import kformer
from kformer.cli import options
from kformer.support.messages import KformerError


def import_model(
    source: Annotated[
        str,
        Argument(
            metavar="SOURCE",
            help="A Hugging Face Hub id, such as google-t5/t5-small, or a local folder.",
        ),
    ],
    out: Annotated[Path, Option(metavar="DIR", help="The model folder to write.")],
    languages: options.Languages = None,
    to: Annotated[
        str | None,
        Option(
            metavar="LANGUAGE",
            help="The target language, such as de, for a model that has several.",
        ),
    ] = None,
    revision: Annotated[
        str | None, Option(metavar="R", help="A branch, tag or commit on the Hub.")
    ] = None,
    modules: options.Modules = None,
    backend: options.Backend = None,
) -> None:
    """Make a model folder from an OPUS-MT, T5, M2M-100 or NLLB model, or fetch a shared one."""
    options.start_backend(backend, modules)
    kformer.import_model(source, out, languages=languages, to=to, revision=revision)


def export(
    model: options.Model,
    directory: Annotated[
        Path, Argument(metavar="DIR", help="Each export adds a numbered folder here.")
    ],
    format: Annotated[
        str, Option(metavar="F", help="savedmodel, litert or ctranslate2.")
    ] = "savedmodel",
    int8: Annotated[
        bool, Option("--int8", help="Quantise the weights; not for a SavedModel.")
    ] = False,
    glossary: options.Glossary = None,
    modules: options.Modules = None,
) -> None:
    """Write a SavedModel for TF Serving, a LiteRT or a CTranslate2 model, and print its path.

    The SavedModel takes text and gives text. The other commands run a LiteRT export without
    TensorFlow.
    """
    # An export runs on the CPU, and a training run may need the GPU's memory.
    os.environ["CUDA_VISIBLE_DEVICES"] = ""
    options.start_backend(None if format == "ctranslate2" else "tensorflow", modules)
    print(kformer.export(model, directory, format=format, int8=int8, glossary=glossary))


def serve(
    directories: Annotated[
        list[Path],
        Argument(metavar="DIR", help="Folders of exports. Each one's name is its model's."),
    ],
    port: Annotated[int, Option(metavar="P", min=0, max=65535, help="The port for REST.")] = 8501,
    host: Annotated[
        str | None,
        Option(
            metavar="H",
            help="The address to listen on. By default 127.0.0.1, for this machine only.",
        ),
    ] = None,
    preview: Annotated[
        bool, Option("--preview", help="Use the built-in server, which is the default.")
    ] = False,
    tf_serving: Annotated[
        bool,
        Option("--tf-serving", help="Start TF Serving, which listens on every network interface."),
    ] = False,
    timeout: Annotated[
        float | None,
        Option(
            metavar="S",
            help="Stop a REST request after this many seconds: by default 60, or 30 in TF Serving.",
        ),
    ] = None,
    api_key: Annotated[
        str | None,
        Option(
            metavar="KEY",
            envvar="KFORMER_API_KEY",
            help="Translate only for those who give this key.",
        ),
    ] = None,
    allow_anyone: Annotated[
        bool, Option("--allow-anyone", help="Let other machines translate with no key.")
    ] = False,
) -> None:
    """Serve exports with the built-in server, or with TF Serving.

    The built-in server also has a web page and LibreTranslate's API.
    """
    from kformer.serving import launch

    if preview and tf_serving:
        raise KformerError("--preview and --tf-serving each choose the server; give only one.")
    launch.serve(directories, port, host, tf_serving, timeout, api_key, allow_anyone)
