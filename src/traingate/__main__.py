"""`python -m traingate` is the `traingate` command."""

from traingate.cli.main import main

raise SystemExit(main())
