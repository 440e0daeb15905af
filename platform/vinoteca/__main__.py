from vinoteca.cli import main

main()
