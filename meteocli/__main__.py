from meteocli.cli.app import main

main()
