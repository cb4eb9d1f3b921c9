from twinrank.cli.main import main

main()
