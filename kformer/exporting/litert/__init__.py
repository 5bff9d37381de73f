"""The light export: one `.tflite` file, whose signatures are the steps of a `Translator`."""
