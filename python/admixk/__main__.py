from admixk.cli import main

main()
