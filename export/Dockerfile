# docker build --build-context model=serving/en-de --tag translator export
# docker run --rm --init --publish 127.0.0.1:8501:8501 --publish 127.0.0.1:8500:8500 translator
FROM tensorflow/serving:2.20.0

COPY batching.config models.config /config/
COPY --from=model . /models/translator/

# The fastest settings in docs/benchmarks.md: oneDNN's matrix products, and one thread for each operation.
ENV TF_ENABLE_ONEDNN_OPTS=1
ENTRYPOINT ["tensorflow_model_server", "--port=8500", "--rest_api_port=8501", \
            "--tensorflow_intra_op_parallelism=1", \
            "--model_config_file=/config/models.config", \
            "--enable_batching=true", "--batching_parameters_file=/config/batching.config"]
