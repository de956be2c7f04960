from mutuo.cli import main

main()
