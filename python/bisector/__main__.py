from bisector.cli import main

raise SystemExit(main())
