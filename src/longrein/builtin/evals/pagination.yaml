goal: The last item of a list is missing from the pages whenever the final page is not full. Fix it.
files:
  pages.py: |
    def page_count(items, size):
        return len(items) // size


    def page(items, size, number):
        """Pages are counted from 1. An empty list has one empty page."""
        if not 1 <= number <= page_count(items, size):
            raise IndexError(number)
        return items[(number - 1) * size : number * size]
  test_pages.py: |
    import unittest

    from pages import page


    class Pages(unittest.TestCase):
        def test_a_short_last_page(self):
            self.assertEqual(page([1, 2, 3], 2, 2), [3])
checks: [python3 -m unittest -q]
hidden_files:
  grade.py: |
    from pages import page, page_count

    assert [page_count(range(n), 2) for n in (0, 1, 2, 3, 4)] == [1, 1, 1, 2, 2]
    assert page([], 5, 1) == [] and page([1, 2, 3], 2, 2) == [3]
hidden_checks: [python3 grade.py]
solution:
  pages.py: |
    def page_count(items, size):
        return max(1, -(-len(items) // size))


    def page(items, size, number):
        if not 1 <= number <= page_count(items, size):
            raise IndexError(number)
        return items[(number - 1) * size : number * size]
