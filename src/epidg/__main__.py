from epidg.cli.main import main

main()
