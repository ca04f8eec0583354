import sys


def main() -> None:
    """A hook goes past the command line's parser, which is slow to load and exits with 2 on a wrong flag."""
    if sys.argv[1:2] == ["hook"]:
        from memengine.hooks.handling import main as handle

        handle(sys.argv[2:])
    from memengine.cli import main as run

    run()


if __name__ == "__main__":
    main()
