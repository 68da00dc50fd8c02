from lakewright.cli.app import main

main()
