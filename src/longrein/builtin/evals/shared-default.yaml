goal: Customers sometimes find other people's items in a new basket. Find the cause and fix it.
files:
  shop/__init__.py: ""
  shop/basket.py: |
    class Basket:
        def __init__(self, items=[]):
            self.items = items

        def add(self, item):
            self.items.append(item)
  shop/sessions.py: |
    from shop.basket import Basket

    WELCOME_GIFTS = ["sticker"]


    def new_basket(first_visit):
        return Basket(WELCOME_GIFTS) if first_visit else Basket()
hidden_files:
  grade.py: |
    from shop.sessions import new_basket

    for first_visit, start in ((False, []), (True, ["sticker"])):
        new_basket(first_visit).add("book")
        assert new_basket(first_visit).items == start
hidden_checks: [python3 grade.py]
solution:
  shop/basket.py: |
    class Basket:
        def __init__(self, items=()):
            self.items = list(items)

        def add(self, item):
            self.items.append(item)
