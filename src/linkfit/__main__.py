"""`python -m linkfit`."""

import sys

from linkfit.cli import main

sys.exit(main())
