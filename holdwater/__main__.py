from holdwater.cli.main import main

main()
