"""`python -m ally`, which needs no installed package."""

from ally import main

main()
