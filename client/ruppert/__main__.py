from ruppert.cli import main

main()
