from vedette.cli.app import main

main()
