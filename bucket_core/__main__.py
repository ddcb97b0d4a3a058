"""The `bucket` command."""

import gc


def main() -> None:
    # Starting up makes many objects and no garbage, so collections would only slow it down.
    gc.set_threshold(200_000, 20, 20)
    from .cli import bucket
    from .cli.output import flush

    try:
        bucket(prog_name="bucket")
    finally:
        flush()
        gc.freeze()  # spares the collection at exit


if __name__ == "__main__":
    main()
