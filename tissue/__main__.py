from tissue.cli import main

main()
