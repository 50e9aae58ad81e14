from enginegate.cli import main

main()
