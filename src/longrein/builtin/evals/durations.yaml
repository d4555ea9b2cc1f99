goal: Implement parse_duration as its docstring describes.
files:
  durations.py: |
    def parse_duration(text):
        """The seconds in a text such as "1h30m", "45s" or "2d 4h".

        The units are d, h, m and s, in either case, each at most once and from the largest to the smallest.
        Spaces between the parts and around them are allowed. Anything else is a ValueError.
        """
        raise NotImplementedError
checks: ["python3 -c 'from durations import parse_duration as p; assert p(\"1h30m\") == 5400'"]
hidden_files:
  grade.py: |
    from durations import parse_duration

    assert [parse_duration(text) for text in ("45s", " 2D 4h ", "0m", "90m1s")] == [45, 187200, 0, 5401]
    for bad in ("", " ", "10", "h", "1m1h", "1s1s", "-1s", "1x", "1h and 2m"):
        try:
            parse_duration(bad)
        except ValueError:
            continue
        raise SystemExit(f"accepted {bad!r}")
hidden_checks: [python3 grade.py]
solution:
  durations.py: |
    import re


    def parse_duration(text):
        found = re.fullmatch("".join(rf" *(?:(\d+){unit})?" for unit in "dhms") + " *", text.lower())
        if not found or not any(found.groups()):
            raise ValueError(text)
        return sum(int(count or 0) * size for count, size in zip(found.groups(), (86400, 3600, 60, 1)))
