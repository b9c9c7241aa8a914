"""``python -m deconbook``."""

from deconbook.cli import main

raise SystemExit(main())
