"""How often Longrein's own processes look for cycles. A program that only imports it keeps its own setting."""

# New objects between two looks. At Python's 700, looking takes a tenth of a busy supervisor's time, and half that of
# a page about 10,000 tasks.
GC_EVERY = 10_000
