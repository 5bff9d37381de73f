# The built-in server for a LiteRT export, with no TensorFlow. From the repository's root:
# docker build --file export/litert.Dockerfile --build-context model=light/en-de --tag translator .
# docker run --rm --init --env KFORMER_API_KEY --publish 127.0.0.1:8501:8501 translator
FROM python:3.11-slim

COPY export/requirements-litert.txt /source/
RUN pip install --no-cache-dir --requirement /source/requirements-litert.txt
COPY pyproject.toml README.md LICENSE /source/
COPY kformer /source/kformer
RUN pip install --no-cache-dir --no-deps /source

COPY --from=model --chown=nobody . /models/translator/
USER nobody
ENTRYPOINT ["kformer", "serve", "/models/translator", "--host", "0.0.0.0"]
