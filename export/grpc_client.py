"""Translate over gRPC, with TF Serving. It needs `pip install tensorflow-serving-api`."""

import argparse
import sys

import grpc
import tensorflow as tf
from tensorflow_serving.apis import predict_pb2, prediction_service_pb2_grpc

parser = argparse.ArgumentParser(description=__doc__)
parser.add_argument("address", help="such as 127.0.0.1:8500")
parser.add_argument("model", help="the model's name, such as en-de")
parser.add_argument("text", nargs="+")
arguments = parser.parse_args()

request = predict_pb2.PredictRequest(
    model_spec={"name": arguments.model, "signature_name": "serving_default"}
)
request.inputs["text"].CopyFrom(tf.make_tensor_proto(arguments.text, tf.string))
try:
    with grpc.insecure_channel(arguments.address) as channel:
        service = prediction_service_pb2_grpc.PredictionServiceStub(channel)
        outputs = service.Predict(request, timeout=60).outputs
except grpc.RpcError as error:
    sys.exit(f"error: {error.code().name}: {error.details()}")

translations = tf.make_ndarray(outputs["translation"])
truncated_flags = tf.make_ndarray(outputs["truncated"])
rows = zip(translations, truncated_flags, strict=True)
for number, (translation, truncated) in enumerate(rows, 1):
    print(translation.decode())
    if truncated:
        print(f"warning: text {number} was cut at a length limit", file=sys.stderr)
