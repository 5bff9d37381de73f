"""The command line. Nothing here imports Keras until a command needs it."""
