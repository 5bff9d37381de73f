from kformer.cli.main import main

main()
