"""`precision search` hands over to this."""

import sys

if __name__ == "__main__":
    try:
        import numpy  # noqa: F401

        from .command import main
    except ImportError as error:  # Python would exit with 1, which is a finding.
        print(f"precision search: {error}; install precision-client[kernels]", file=sys.stderr)
        sys.exit(2)
    sys.exit(main(sys.argv[1:]))
