from preddbg.cli import main

main()
