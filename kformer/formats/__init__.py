"""One reader for each kind of file, for training and for filling. Nothing here needs Keras."""
