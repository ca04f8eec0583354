from memengine.cli import main

main()
