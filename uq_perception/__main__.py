from uq_perception.cli.main import main

main()
