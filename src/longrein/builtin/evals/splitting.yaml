goal: The shares of a split bill do not always add up to the bill. Fix it; the first people pay any odd cents.
files:
  bills.py: |
    def split(cents, people):
        """Each person's share, in whole cents. A refund is a negative bill, and is split the same way."""
        return [round(cents / people)] * people
  test_bills.py: |
    import unittest

    from bills import split


    class Splitting(unittest.TestCase):
        def test_thirds(self):
            self.assertEqual(split(100, 3), [34, 33, 33])
checks: [python3 -m unittest -q]
hidden_files:
  grade.py: |
    from bills import split

    assert split(101, 3) == [34, 34, 33] and split(2, 3) == [1, 1, 0]
    assert split(-100, 3) == [-34, -33, -33] and sum(split(10**18 + 1, 7)) == 10**18 + 1
hidden_checks: [python3 grade.py]
solution:
  bills.py: |
    def split(cents, people):
        share, odd = divmod(abs(cents), people)
        return [(share + (person < odd)) * (-1 if cents < 0 else 1) for person in range(people)]
