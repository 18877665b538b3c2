from ltrbench.cli import main

main()
