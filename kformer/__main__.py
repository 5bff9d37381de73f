from kformer.cli.main import run

run()
